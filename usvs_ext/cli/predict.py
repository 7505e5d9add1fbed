"""``usvs predict`` and ``usvs demo``."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import usvs_ext
from usvs_ext.cli.common import (
    Device,
    Engine,
    Model,
    Out,
    Refine,
    Sensitivity,
    Size,
    make_segmenter,
    progress_bar,
    report_problems,
)
from usvs_ext.errors import InputError
from usvs_ext.media.addresses import is_live
from usvs_ext.progress import OnStep

if TYPE_CHECKING:
    from usvs_ext.inference.predict import Summary


BRIEF = 50
"""Up to this many pictures, starting the fastest engine takes longer than it saves."""


def _for_ranges(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Navigation")


def predict(
    sources: Annotated[
        list[str],
        typer.Argument(help="Pictures, videos or folders; or a camera's number, or an RTSP URL."),
    ],
    out: Annotated[Path, typer.Option(help="A new or empty folder, or - for records on stdout.")],
    model: Model = None,
    device: Device = "auto",
    engine: Engine = "auto",
    size: Size = None,
    refine: Refine = None,
    sensitivity: Sensitivity = None,
    masks: Annotated[
        bool | None, typer.Option(help="Write palette PNGs.", show_default="unless live")
    ] = None,
    overlays: Annotated[
        bool | None, typer.Option(help="Write tinted pictures.", show_default="unless live")
    ] = None,
    seconds: Annotated[float | None, typer.Option(help="End a live run after this long.")] = None,
    hull: Annotated[Path | None, _for_ranges("A picture that is white on the boat itself.")] = None,
    camera_height: Annotated[float | None, _for_ranges("Metres above the water.")] = None,
    fov: Annotated[float | None, _for_ranges("Degrees across the frame.")] = None,
    calibration: Annotated[
        Path | None, _for_ranges("An OpenCV or ROS file, in place of --fov.")
    ] = None,
    pitch: Annotated[float | None, _for_ranges("Degrees, positive looking down.")] = None,
    roll: Annotated[
        float | None, _for_ranges("Degrees, positive with the right side down.")
    ] = None,
    tolerance: Annotated[
        float | None, _for_ranges("Degrees that the boat rocks by; 2 if not given.")
    ] = None,
) -> None:
    """Segment pictures, videos or a live camera into masks, overlays and JSON records."""
    mount = {
        "fov": fov,
        "calibration": calibration,
        "pitch": pitch,
        "roll": roll,
        "tolerance": tolerance,
    }
    camera = _camera(
        camera_height, {key: value for key, value in mount.items() if value is not None}
    )
    from usvs_ext.media.pictures import PICTURE_SUFFIXES

    live = any(map(is_live, sources))
    brief = len(sources) <= BRIEF and all(
        Path(s).suffix.lower() in PICTURE_SUFFIXES for s in sources
    )
    with nullcontext(_report_changes()) if live else progress_bar() as on_step:
        segmenter = make_segmenter(
            model, device, engine, size, refine, sensitivity, hull=hull, camera=camera, brief=brief
        )
        summary = usvs_ext.predict(
            sources,
            out,
            segmenter,
            masks=masks,
            overlays=overlays,
            seconds=seconds,
            on_step=on_step,
        )
    _report(summary, out)


def demo(
    out: Out = Path("demo"),
    seed: Annotated[int, typer.Option(min=0, help="Which scene to draw.")] = 0,
    model: Model = None,
    device: Device = "auto",
    engine: Engine = "auto",
    size: Size = None,
    refine: Refine = None,
    sensitivity: Sensitivity = None,
) -> None:
    """Draw a sea scene with a shore and buoys, and segment it."""
    from usvs_ext.inference.demo import demo

    _report(demo(out, make_segmenter(model, device, engine, size, refine, sensitivity), seed), out)
    print(f"Look at {out / 'overlays' / 'scene.jpg'}")


def _camera(height: float | None, mount: dict[str, Any]) -> "usvs_ext.Camera | None":
    if height is None and mount:
        raise InputError(f"--{next(iter(mount))} needs --camera-height")
    return None if height is None else usvs_ext.Camera(height, **mount)


def _report_changes() -> OnStep:
    last = None

    def on_step(done: float, note: str) -> None:
        nonlocal last
        if note != last:
            print(last := note, file=sys.stderr)

    return on_step


def _report(summary: "Summary", out: Path) -> None:
    from usvs_ext.inference.outputs import STDOUT

    unusable = f" ({summary.unusable} unusable)" if summary.unusable else ""
    if str(out) != STDOUT:
        print(f"Wrote {summary.frames} frame{'s' * (summary.frames != 1)}{unusable} to {out}")
    report_problems(summary.problems)

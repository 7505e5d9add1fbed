"""``usvs predict``, ``usvs demo`` and ``usvs attitude``."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import usvs_ext
from usvs_ext.cli.common import (
    Out,
    Topic,
    counted,
    printable,
    progress_bar,
    report_problems,
)
from usvs_ext.cli.config import Config
from usvs_ext.cli.settings import (
    Calibration,
    CameraSettings,
    Fov,
    Hull,
    ModelSettings,
    for_navigation,
    with_settings,
)
from usvs_ext.core.progress import OnStep
from usvs_ext.media.addresses import is_live

if TYPE_CHECKING:
    from usvs_ext.runtime.predict import Summary


BRIEF = 50
"""Up to this many pictures, starting a GPU takes longer than it saves."""


def _on_a_boat(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="On a boat")


@with_settings
def predict(
    sources: Annotated[
        list[str],
        typer.Argument(
            help="Pictures, videos, bags or folders; or a camera's number, a URL, or -."
        ),
    ],
    settings: ModelSettings,
    mount: CameraSettings,
    out: Annotated[
        Path | None,
        typer.Option(
            help="A new or empty folder, or - for stdout. Only --view and --mavlink need none."
        ),
    ] = None,
    config: Config = None,
    topic: Topic = None,
    masks: Annotated[
        bool | None, typer.Option(help="Write palette PNGs.", show_default="on, unless live")
    ] = None,
    overlays: Annotated[
        bool | None, typer.Option(help="Write tinted pictures.", show_default="on, unless live")
    ] = None,
    seconds: Annotated[float | None, typer.Option(help="End a live run after this long.")] = None,
    certificate: Annotated[
        Path | None, typer.Option(help="A camera's own certificate to trust, as a PEM file.")
    ] = None,
    hull: Hull = None,
    attitude: Annotated[
        Path | None, for_navigation("A log of the boat's pitch and roll: CSV, tlog or bag.")
    ] = None,
    attitude_offset: Annotated[float, for_navigation("The log's time at the first frame.")] = 0,
    imu_topic: Annotated[
        str | None, for_navigation("That bag's IMU topic, if it has several.")
    ] = None,
    mavlink: Annotated[str | None, _on_a_boat("An autopilot, such as udpout:HOST:PORT.")] = None,
    view: Annotated[str | None, _on_a_boat("Serve the live page at PORT, or HOST:PORT.")] = None,
    append: Annotated[bool, _on_a_boat("Go on in the folder of an earlier live run.")] = False,
    keep_mb: Annotated[float | None, _on_a_boat("Delete the oldest records past this.")] = None,
) -> None:
    """Segment pictures, videos or a live camera into masks, overlays and JSON records."""
    from usvs_ext.media.pictures import PICTURE_SUFFIXES

    camera, live = mount.camera(), bool(mavlink or view) or any(map(is_live, sources))
    brief = len(sources) <= BRIEF and all(
        Path(s).suffix.lower() in PICTURE_SUFFIXES for s in sources
    )
    with nullcontext(report_changes()) if live else progress_bar() as on_step:
        summary = usvs_ext.predict(
            sources,
            out,
            settings.segmenter(hull=hull, camera=camera, brief=brief),
            masks=masks,
            overlays=overlays,
            seconds=seconds,
            attitude=attitude,
            attitude_offset=attitude_offset,
            certificate=certificate,
            topic=topic,
            imu_topic=imu_topic,
            mavlink=mavlink,
            view=view,
            append=append,
            keep_mb=keep_mb,
            on_step=on_step,
        )
    _report(summary, out)


@with_settings
def demo(
    settings: ModelSettings,
    out: Out = Path("demo"),
    seed: Annotated[int, typer.Option(min=0, help="Which scene to draw.")] = 0,
) -> None:
    """Draw a sea scene with a shore and buoys, and segment it."""
    from usvs_ext.runtime.demo import demo

    _report(demo(out, settings.segmenter(), seed), out)
    print(f"Look at {out / 'overlays' / 'scene.jpg'}")


@with_settings
def attitude(
    clip: Annotated[Path, typer.Argument(help="A video, a picture or a folder, from the boat.")],
    settings: ModelSettings,
    fov: Fov = None,
    calibration: Calibration = None,
    hull: Hull = None,
) -> None:
    """Estimate the camera's pitch and roll from the horizon."""
    from usvs_ext.runtime.levelling import estimate_attitude

    camera = usvs_ext.Camera(1, fov=fov, calibration=calibration)  # any height gives these angles
    with progress_bar() as on_step:
        level = estimate_attitude(clip, settings.segmenter(hull=hull, camera=camera), on_step)
    print(
        f"A horizon shows in {level.with_horizon} of {counted(level.frames, 'frame')} with water."
    )
    if level.rocking is None:
        print(
            f"The pitch is {level.least_pitch:.1f} or more, if there is no roll. A shore is not a "
            "horizon: add the angle at which its waterline lies below the camera."
        )
    else:
        print(f"The boat rocks by {level.rocking:.1f} degrees, which is the least --tolerance for:")
        print(f"--pitch {level.pitch:.1f} --roll {level.roll:.1f}")


def report_changes() -> OnStep:
    """Prints each note that differs from the last."""
    last = None

    def on_step(done: float, note: str) -> None:
        nonlocal last
        if note != last:
            print(last := note, file=sys.stderr)

    return on_step


def _report(summary: "Summary", out: Path | None) -> None:
    from usvs_ext.runtime.predict import STDOUT

    unusable = f" ({summary.unusable} unusable)" if summary.unusable else ""
    if out and str(out) != STDOUT:
        print(f"Wrote {counted(summary.frames, 'frame')}{unusable} to {out}")
    if summary.first_unusable:
        first = printable(summary.first_unusable)
        print(f"usvs: the first unusable frame is in {first}", file=sys.stderr)
    if summary.contradicted:
        print(
            f"usvs: {summary.contradicted} of {summary.frames} frames contradict the camera's "
            "attitude: `usvs attitude` estimates it from a clip",
            file=sys.stderr,
        )
    report_problems(summary.problems)

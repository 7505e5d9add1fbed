"""``usvs predict`` and ``usvs demo``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import usvs_ext
from usvs_ext.cli.common import (
    Device,
    Model,
    Out,
    Refine,
    Size,
    make_segmenter,
    progress_bar,
    report_problems,
)

if TYPE_CHECKING:
    from usvs_ext.inference.predict import Summary


def predict(
    sources: Annotated[list[Path], typer.Argument(help="Pictures, videos, or folders of them.")],
    out: Out,
    model: Model = None,
    device: Device = "auto",
    size: Size = None,
    refine: Refine = None,
    overlays: Annotated[bool, typer.Option(help="Also write tinted pictures and videos.")] = True,
) -> None:
    """Segment pictures and videos into masks, overlays and results.jsonl."""
    with progress_bar() as on_step:
        segmenter = make_segmenter(model, device, size, refine)
        summary = usvs_ext.predict(sources, out, segmenter, overlays=overlays, on_step=on_step)
    _report(summary, out)


def demo(
    out: Out = Path("demo"),
    seed: Annotated[int, typer.Option(min=0, help="Which scene to draw.")] = 0,
    model: Model = None,
    device: Device = "auto",
    size: Size = None,
    refine: Refine = None,
) -> None:
    """Draw a sea scene with a shore and buoys, and segment it."""
    from usvs_ext.inference.demo import demo

    _report(demo(out, make_segmenter(model, device, size, refine), seed), out)
    print(f"Look at {out / 'overlays' / 'scene.jpg'}")


def _report(summary: "Summary", out: Path) -> None:
    unusable = f" ({summary.unusable} unusable)" if summary.unusable else ""
    print(f"Wrote {summary.frames} frame{'s' * (summary.frames != 1)}{unusable} to {out}")
    report_problems(summary.problems)

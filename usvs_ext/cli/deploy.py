"""``usvs export`` and ``usvs benchmark``."""

from pathlib import Path
from typing import Annotated

import typer

from usvs_ext.cli.common import (
    Classes,
    Device,
    Model,
    Refine,
    Sensitivity,
    Size,
    counted,
    parse_size,
    print_table,
    progress_bar,
    report_problems,
)
from usvs_ext.cli.evaluate import print_summaries


def export(
    model: Annotated[str, typer.Argument(help="A .safetensors model file, bundled or full.")],
    out: Annotated[Path, typer.Option(help="A new .onnx file.")],
    int8: Annotated[
        Path | None, typer.Option(help="Quantise by this labelled set, and score on it.")
    ] = None,
    classes: Classes = None,
    size: Size = None,
    sensitivity: Sensitivity = None,
) -> None:
    """Write a model as an ONNX file, which runs without torch."""
    from usvs_ext.export.export import export

    with progress_bar() as on_step:
        done = export(
            model,
            out,
            size=parse_size(size),
            sensitivity=sensitivity,
            int8=int8,
            classes=classes,
            on_step=on_step,
        )
    print(f"Wrote {out}. In float, its logits are within {done.difference:.1e} of the model's")
    if done.scores:
        print(f"On {counted(done.frames, 'validation frame')}:")
        print_summaries(done.scores)


def benchmark(
    model: Model = None,
    frame: Annotated[str, typer.Option(help="The camera's size as HEIGHTxWIDTH.")] = "384x512",
    frames: Annotated[int, typer.Option(help="How many to time.")] = 50,
    device: Device = "auto",
    engine: Annotated[str, typer.Option(help="Time this one alone.", show_default="all")] = "auto",
    size: Size = None,
    refine: Refine = None,
) -> None:
    """Time each stage of a frame, on every engine that can run the model here."""
    from usvs_ext.inference.benchmark import benchmark

    settings = {"device": device, "size": parse_size(size), "refine": refine}
    shape = parse_size(frame, "--frame") or (0, 0)
    timings = list(benchmark(model, frame=shape, frames=frames, engine=engine, **settings))
    if all(timing.problem for timing in timings):
        report_problems(list(dict.fromkeys(str(timing.problem) for timing in timings)))
    for timing in timings:
        if timing.problem:
            print(f"\n{timing.engine} was not timed: {timing.problem}")
        else:
            rows = [[stage, *times] for stage, times in timing.stages.items()]
            print_table([f"{timing.engine} on {timing.device}", "median ms", "p95 ms"], rows)

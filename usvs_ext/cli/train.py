"""``usvs train``."""

import math
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from usvs_ext.cli.common import (
    SIZE_HELP,
    Classes,
    Data,
    Device,
    Out,
    parse_size,
    print_joined,
    print_table,
    progress_bar,
)
from usvs_ext.training.recipe import CHOICES, RECIPES, named_recipe


def _one_of(name: str) -> Any:
    return typer.Option(help=", ".join(CHOICES[name]) + ".", show_default="the recipe's")


def train(
    data: Data,
    out: Out,
    classes: Classes = None,
    recipe: Annotated[
        str, typer.Option(help=f"{', '.join(RECIPES)}. Other options override it.")
    ] = "default",
    init: Annotated[
        str | None,
        typer.Option(
            "--init",
            "--model",
            help="bundled, full, imagenet, random or a model file.",
            show_default="bundled, if it fits",
        ),
    ] = None,
    architecture: Annotated[
        str | None, typer.Option(help="usvs-net, usvs-net-compact, deeplabv3+, deeplabv3 or fcn.")
    ] = None,
    encoder: Annotated[
        str | None, typer.Option(help="mobilenetv2, resnet101, xception or another timm name.")
    ] = None,
    block: Annotated[
        list[str] | None,
        typer.Option(
            help="NAME=HOW, as gcsa=off or mecs=cbam; repeatable. Also coordinate, cse and triplet."
        ),
    ] = None,
    size: Annotated[
        str | None, typer.Option(help=SIZE_HELP, show_default="the starting model's")
    ] = None,
    epochs: Annotated[
        int | None, typer.Option(help="Passes over the set.", show_default="by its size")
    ] = None,
    batch_size: Annotated[
        int | None, typer.Option(help="For all processes together.", show_default="8")
    ] = None,
    learning_rate: Annotated[
        float | None, typer.Option(help="At its peak.", show_default="0.0002 if guarded")
    ] = None,
    grow: Annotated[
        float | None, typer.Option(help="The share of the epochs in which pictures are smaller.")
    ] = None,
    optimizer: Annotated[str | None, _one_of("optimizer")] = None,
    loss: Annotated[str | None, _one_of("loss")] = None,
    augmentation: Annotated[str | None, _one_of("augmentation")] = None,
    precision: Annotated[str | None, _one_of("precision")] = None,
    guarded: Annotated[
        bool | None,
        typer.Option(
            "--guarded/--unguarded",
            help="Whether a fine-tuned model keeps its classes, and is held to what it knew.",
            show_default="guarded",
        ),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(help="Of every random choice.", show_default="0")
    ] = None,
    device: Device = "auto",
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run in --out.")] = False,
) -> None:
    """Train a model on labelled pictures. By default it fine-tunes the bundled one."""
    chosen = named_recipe(
        recipe,
        init=init,
        architecture=architecture,
        encoder=encoder,
        blocks=dict(switch.partition("=")[::2] for switch in block or ()),
        size=parse_size(size),
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        grow=grow,
        optimizer=optimizer,
        loss=loss,
        augmentation=augmentation,
        precision=precision,
        guarded=guarded,
        seed=seed,
    )
    from usvs_ext.training.loop import train

    try:
        with progress_bar() as on_step:
            best = train(
                data, out, chosen, classes=classes, device=device, resume=resume, on_step=on_step
            )
    except KeyboardInterrupt:
        print("usvs: stopped. To go on, run it again with --resume", file=sys.stderr)
        raise
    if os.environ.get("RANK", "0") == "0":
        _report(best)


def _report(best: Path) -> None:
    from usvs_ext.models import read_model_info
    from usvs_ext.training.checkpoint import read_run
    from usvs_ext.training.guard import is_as_safe
    from usvs_ext.training.loop import CHECKPOINT, best_row
    from usvs_ext.training.validation import headline

    run = read_run(best.with_name(CHECKPOINT))
    row = best_row(run)
    if run.start:
        titles = {"miou": "mIoU", "check_found": "drawn small obstacles found"}
        titles["check_false_water"] = "% false water in drawn scenes"
        titles["stray_water"] = "% water where none is labelled"
        titles["boxes_found"] = "% of boxes found"
        columns = {"at the start": run.start, "best": row or run.start, "last": run.history[-1]}
        rows = [
            [titles.get(k, k.replace("_", " ")), *(c[k] for c in columns.values())]
            for k, value in run.start.items()
            if not math.isnan(value)  # as for a class that the frames lack
        ]
        print_table([f"validation frames: {run.validation_frames}", *columns], rows)
    print_joined(run.joined)
    if row is None:
        print(f"No epoch was both better and as safe, so {best} has the starting weights")
    else:
        name, value = headline(row)
        print(f"Best model: {best}, with validation {name} {value:.1f} at epoch {row['epoch']}")
    if row and run.start and not is_as_safe(row, run.start):
        print("It is less safe than the starting model by these scores: check it before use")
    info = read_model_info(best)
    print(f"Its recolouring is {info.refine}, and its sensitivity {info.sensitivity:g}")
    print(f"To run it fastest on a CPU: usvs export {best} --out {best.with_suffix('.onnx')}")

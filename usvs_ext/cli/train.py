"""``usvs train``."""

import os
from typing import Annotated, Any

import typer

from usvs_ext.cli.common import SIZE_HELP, Classes, Data, Device, Out, parse_size, progress_bar
from usvs_ext.training.recipe import CHOICES, RECIPES, named_recipe


def _one_of(name: str) -> Any:
    return typer.Option(help=", ".join(CHOICES[name]) + ".")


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
            help="Such as gcsa=off or mecs=cbam. The others are coordinate, cse and triplet."
        ),
    ] = None,
    size: Annotated[str | None, typer.Option(help=SIZE_HELP)] = None,
    epochs: int | None = None,
    batch_size: Annotated[
        int | None, typer.Option(help="For all processes together.", show_default="8")
    ] = None,
    learning_rate: Annotated[float | None, typer.Option(help="At its peak.")] = None,
    grow: Annotated[
        float | None, typer.Option(help="The share of the epochs in which pictures are smaller.")
    ] = None,
    loss: Annotated[str | None, _one_of("loss")] = None,
    augmentation: Annotated[str | None, _one_of("augmentation")] = None,
    precision: Annotated[str | None, _one_of("precision")] = None,
    seed: int | None = None,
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
        loss=loss,
        augmentation=augmentation,
        precision=precision,
        seed=seed,
    )
    from usvs_ext.models import read_model_info
    from usvs_ext.training.checkpoint import read_run
    from usvs_ext.training.loop import train

    with progress_bar() as on_step:
        best = train(
            data, out, chosen, classes=classes, device=device, resume=resume, on_step=on_step
        )
    if os.environ.get("RANK", "0") == "0":
        run = read_run(out / "last.safetensors")
        row = max(run.history, key=lambda row: row["miou"])
        print(f"Best model: {best}, with validation mIoU {row['miou']:.1f} at epoch {row['epoch']}")
        print(f"Its recolouring is {read_model_info(best).refine}")
        print(f"To run it fastest on a CPU: usvs export {best} --out {best.with_suffix('.onnx')}")
        if run.start_miou is not None:
            verdict = ": keep that one, or add frames or epochs" * (run.start_miou >= row["miou"])
            print(f"The starting model scored {run.start_miou:.1f}{verdict}")

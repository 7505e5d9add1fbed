"""``usvs train``."""

from pathlib import Path
from typing import Annotated

import typer

from usvs_ext.cli.common import SIZE_HELP, Device, Out, parse_size, progress_bar
from usvs_ext.training.recipe import Recipe


def train(
    data: Annotated[
        Path, typer.Argument(help="Holds train/ and val/, each with images/ and masks/.")
    ],
    out: Out,
    epochs: int = Recipe.epochs,
    batch_size: int = Recipe.batch_size,
    learning_rate: Annotated[float, typer.Option(help="At its peak.")] = Recipe.learning_rate,
    size: Annotated[str, typer.Option(help=SIZE_HELP)] = "{}x{}".format(*Recipe.size),
    seed: int = Recipe.seed,
    pretrained: Annotated[bool, typer.Option(help="Start from ImageNet weights.")] = True,
    device: Device = "auto",
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run in --out.")] = False,
) -> None:
    """Train USVS-Net on pictures with masks in MaSTr1325's ids."""
    recipe = Recipe(epochs, batch_size, learning_rate, parse_size(size), seed, pretrained)
    from usvs_ext.training.loop import train

    with progress_bar() as on_step:
        best = train(data, out, recipe, device=device, resume=resume, on_step=on_step)
    print(f"The best model is {best}, and each epoch's score is in {out / 'metrics.csv'}")

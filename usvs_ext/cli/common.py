"""Options and output that the subcommands share."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from usvs_ext.errors import InputError
from usvs_ext.progress import OnStep

Out = Annotated[Path, typer.Option(help="A new or empty folder for the results.")]
Model = Annotated[
    Path | None, typer.Option(help="A .safetensors model file.", show_default="the bundled one")
]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
SIZE_HELP = "The network's input as HEIGHTxWIDTH."
Size = Annotated[str | None, typer.Option(help=SIZE_HELP, show_default="the model's")]
Refine = Annotated[
    str | None,
    typer.Option(help="Superpixel recolouring: off, safe or majority.", show_default="the model's"),
]


def parse_size(text: str) -> tuple[int, int]:
    """``384x512`` as (384, 512)."""
    match = re.fullmatch(r"\s*(\d+)\s*[xX×,]\s*(\d+)\s*", text)
    if not match:
        raise InputError(f"--size must be HEIGHTxWIDTH, such as 384x512, got {text!r}")
    return int(match[1]), int(match[2])


@contextmanager
def progress_bar() -> Iterator[OnStep]:
    """A bar on stderr, shown when that is a terminal."""
    console = Console(stderr=True)
    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn()
    with Progress(
        *columns,
        TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    ) as progress:
        task = progress.add_task("starting", total=1)
        yield lambda done, note: progress.update(task, completed=done, description=note)

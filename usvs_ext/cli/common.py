"""Options and output that the subcommands share."""

import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from usvs_ext.core.errors import InputError
from usvs_ext.core.progress import OnStep
from usvs_ext.media.addresses import redact

LOG_SECONDS = 30

Data = Annotated[Path, typer.Argument(help="A labelled set: its folder, or a YAML file.")]
Classes = Annotated[
    str | None,
    typer.Option(
        help='Class names by mask value, as "land,water", or a .csv or .txt file of them.'
    ),
]
Out = Annotated[Path, typer.Option(help="A new or empty folder for the results.")]
Topic = Annotated[str | None, typer.Option(help="A bag's image topic, if it has several.")]
Model = Annotated[
    str | None,
    typer.Option(help="A .safetensors or .onnx file, bundled or full.", show_default="bundled"),
]
Engine = Annotated[str, typer.Option(help="auto, native, openvino, onnxruntime or torch.")]
Sensitivity = Annotated[
    float | None,
    typer.Option(
        help="From -10 to 10. Higher finds more obstacles, and more false ones.",
        show_default="the model's",
    ),
]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
SIZE_HELP = "The network's input as HEIGHTxWIDTH."
Size = Annotated[str | None, typer.Option(help=SIZE_HELP, show_default="the model's")]
Refine = Annotated[
    str | None,
    typer.Option(help="Superpixel recolouring: off, safe or majority.", show_default="the model's"),
]


def parse_size(text: str | None, option: str = "--size") -> tuple[int, int] | None:
    """``384x512`` as (384, 512)."""
    if text is None:
        return None
    match = re.fullmatch(r"\s*(\d+)\s*[xX×,]\s*(\d+)\s*", text)
    if not match:
        raise InputError(f"{option} must be HEIGHTxWIDTH, such as 384x512, got {text!r}")
    return int(match[1]), int(match[2])


def printable(text: object) -> str:
    """With control characters but new lines spelt out, so that a name can't drive a terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], str(text))


def report_problems(problems: Sequence[str]) -> None:
    """Name each on stderr, and if there are any, end with status 2."""
    for problem in problems:
        print(f"usvs: {printable(redact(problem))}", file=sys.stderr)
    if problems:
        raise typer.Exit(2)


def counted(number: int, noun: str) -> str:
    """Such as "1 frame" or "2 frames"."""
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


def print_joined(joined: dict[str, list[str]]) -> None:
    """Say which classes a score doesn't tell apart."""
    for name, members in joined.items():
        print(printable(f"{' and '.join(members)} are scored together, as {name}"))


def print_table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Print a table. Names in it are plain text, never markup."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for i, title in enumerate(header):
        table.add_column(Text(printable(title)), justify="right" if i else "left", overflow="fold")
    for row in rows:
        table.add_row(
            *(
                Text(f"{v:.2f}" if isinstance(v, float) else "-" if v is None else printable(v))
                for v in row
            )
        )
    Console().print("", table)


@contextmanager
def progress_bar() -> Iterator[OnStep]:
    """A bar with the time left on stderr. In a log it is a line now and then."""
    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}"),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
    )
    with Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not console.is_terminal,
    ) as bar:
        task, due = bar.add_task("starting", total=1), time.monotonic() + LOG_SECONDS

        def on_step(done: float, note: str) -> None:
            nonlocal due
            bar.update(task, completed=done, description=note)
            if not console.is_terminal and time.monotonic() > due:
                due, minutes = (
                    time.monotonic() + LOG_SECONDS,
                    (bar.tasks[0].time_remaining or 0) / 60,
                )
                print(f"{done:.0%}, {note}, {minutes:.0f} min left", file=sys.stderr)

        yield on_step

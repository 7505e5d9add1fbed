"""The ``usvs`` command. Each subcommand parses, calls one public function and prints."""

import io
import sys

import typer

from usvs_ext.cli import data
from usvs_ext.cli.evaluate import evaluate
from usvs_ext.cli.info import info
from usvs_ext.cli.predict import demo, predict
from usvs_ext.cli.train import train
from usvs_ext.errors import InputError

app = typer.Typer(
    help="Find water, sky and obstacles in a boat's camera frames.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (predict, demo, train, evaluate, info):
    app.command()(command)
app.add_typer(data.app, name="data")


def main() -> None:
    """Run the command line. Bad input ends in a short message and status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # names may hold what the terminal can't show
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (InputError, OSError) as error:
        print(f"usvs: {error}", file=sys.stderr)
        sys.exit(2)

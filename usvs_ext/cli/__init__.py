"""The ``usvs`` command. Each subcommand parses, calls one public function and prints."""

import errno
import io
import re
import signal
import sys
from typing import Annotated

import typer

import usvs_ext
from usvs_ext.cli import data
from usvs_ext.cli.common import printable
from usvs_ext.cli.deploy import benchmark, export
from usvs_ext.cli.evaluate import evaluate, submission
from usvs_ext.cli.help import Group, add_commands, example
from usvs_ext.cli.info import info
from usvs_ext.cli.predict import attitude, demo, predict
from usvs_ext.cli.ros import ros
from usvs_ext.cli.train import train
from usvs_ext.core.errors import EXTRAS, FROM_ROS, InputError, missing_library
from usvs_ext.media.addresses import redact

GPU_IS_FULL = re.compile(
    r"(?i)cuda.*out of memory|_STATUS_ALLOC_FAILED|BFCArena.*Failed to allocate"
)
"""How torch, our kernels, cuBLAS, cuDNN and ONNX Runtime say it. They share no type of error."""
LESS_MEMORY = "try smaller pictures, or a smaller --size or --batch-size"

app = typer.Typer(
    help="Find water, sky and obstacles in a boat's camera frames.",
    cls=Group,
    epilog=example("demo"),
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
add_commands(
    app, predict, demo, attitude, ros, train, evaluate, submission, export, benchmark, info
)
app.add_typer(data.app, name="data")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"usvs-ext {usvs_ext.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run the command line. Bad input ends in a short message and status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # names may hold what the terminal can't show
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that files are finished
    try:
        # Usage errors repeat their arguments, and only `predict` has a use for a password.
        arguments = sys.argv[1:]
        if arguments[:1] != ["predict"]:
            arguments = [redact(word) if "://" in word else word for word in arguments]
        ours = arguments.index("--ros-args") if "--ros-args" in arguments else len(arguments)
        app(arguments[:ours], obj=arguments[ours:])
    except (InputError, OSError) as error:
        problem = redact(str(error))
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            step = "add --resume" if sys.argv[1] == "train" else "run it again"
            problem = f"no space is left on the disk that the output goes to: free some, and {step}"
    except MemoryError:
        problem = f"out of memory: {LESS_MEMORY}"
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name in (
            *EXTRAS,
            *FROM_ROS,
            "onnxruntime",
        ):
            problem = missing_library(str(error.name))
        elif GPU_IS_FULL.search(str(error)):
            problem = (
                f"the GPU is out of memory: close other programs that use it, or {LESS_MEMORY}"
            )
        else:
            raise
    print(f"usvs: {printable(problem)}", file=sys.stderr)
    sys.exit(2)

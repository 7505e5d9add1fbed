"""What the help pages show beyond typer's own."""

from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

EXAMPLES = {
    "predict": "predict trip.mp4 --out results --camera-height 2 --fov 90",
    "demo": "demo --out demo",
    "attitude": "attitude trip.mp4 --fov 90",
    "ros": "ros --camera-height 2",
    "train": 'train set --out run --classes "not water,water"',
    "evaluate": "evaluate set --model run/best.safetensors --out report",
    "submission": "submission mods --out masks",
    "export": "export run/best.safetensors --out boat.onnx",
    "benchmark": "benchmark --frame 1080x1920",
    "info": "info --check",
    "frames": "data frames trip.mp4 --out frames",
    "prelabel": "data prelabel frames",
    "hull": "data hull trip.mp4 --out hull.png",
    "convert": "data convert frames --out labelled",
    "split": "data split labelled --out set",
    "check": "data check set --sheet sheet.png",
}


def _without_python_types(parameters: list[Any]) -> list[Any]:
    """A flag takes no value, and a name says enough of an argument or a repeated option."""
    for parameter in parameters:
        is_flag = getattr(parameter, "is_flag", False)
        if is_flag or parameter.nargs == -1 or parameter.multiple:
            parameter.display_type_rich = lambda ctx: None
    return parameters


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_python_types(super().get_params(ctx))


class Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_python_types(super().get_params(ctx))


def example(name: str) -> str:
    return f"Example: usvs {EXAMPLES[name]}"


def add_commands(app: typer.Typer, *commands: Callable[..., None]) -> None:
    """Each under its function's name, with its example."""
    for command in commands:
        app.command(cls=Command, epilog=example(command.__name__))(command)

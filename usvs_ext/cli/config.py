"""``--config``: a command's options, from a YAML file."""

import difflib
import os
from pathlib import Path
from typing import Annotated, Any

import typer
import yaml

from usvs_ext.core.errors import InputError
from usvs_ext.core.files import read_text, user_path
from usvs_ext.core.plain_yaml import PlainLoader

MAX_BYTES = 1 << 20
FORMAT_VERSION = 1
FILES = ("out", "hull", "calibration", "attitude", "certificate")
FILES_IF_THERE = ("model", "sources")
"""The keys that hold paths, which are from the file's own folder."""


def _take_defaults(context: typer.Context, path: Path | None) -> None:
    if path is None:
        return
    path = user_path(path)
    try:
        fields = yaml.load(read_text(path, MAX_BYTES), PlainLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:  # whose text may quote a password
        mark = getattr(error, "problem_mark", None)
        raise InputError(
            f"{path} is not valid YAML" + (f" at line {mark.line + 1}" if mark else "")
        ) from error
    if not isinstance(fields, dict):
        raise InputError(f"{path} must hold lines such as `camera-height: 2`")
    options = {option.name: option for option in context.command.params if option.name != "config"}
    defaults = dict[str, Any]()
    for key, value in fields.items():
        name = key.lstrip("-").replace("-", "_")
        if name == "format_version":
            if value != str(FORMAT_VERSION):
                raise InputError(f"{path}: format version {value} needs a later usvs-ext")
        elif name in defaults:
            raise InputError(f"{path}: {key} is given twice")
        elif name not in options:
            near = difflib.get_close_matches(name, map(str, options.keys() - {name}), 1)
            hint = f"; did you mean {near[0].replace('_', '-')}?" if near else ""
            raise InputError(f"{path}: {key} is not an option of {context.info_name}{hint}")
        else:
            defaults[name] = _checked(options[name], value, path, key)
    context.default_map = defaults


def _checked(option: Any, value: Any, path: Path, key: str) -> Any:
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(one, str) and one for one in values) or option.nargs not in (
        -1,
        len(values),
    ):
        wanted = {1: "one value", -1: "a value or a list"}.get(
            option.nargs, f"a list of {option.nargs}"
        )
        raise InputError(f"{path}: {key} needs {wanted}")
    values = [_from_folder(path.parent, option.name, one) for one in values]
    return values[0] if option.nargs == 1 else values


def _from_folder(folder: Path, name: str, value: str) -> str:
    if value == "-" or name not in (*FILES, *FILES_IF_THERE):
        return value
    path = folder / user_path(value)
    is_there = os.path.exists(path)  # noqa: PTH110 (pathlib's raises for a long name, as a URL's)
    return str(path) if name in FILES or is_there else value


Config = Annotated[
    Path | None,
    typer.Option(
        help="A YAML file of these options. The command line wins.",
        callback=_take_defaults,
        is_eager=True,
    ),
]

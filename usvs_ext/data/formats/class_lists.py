"""Classes as people write them down: entries of a YAML list, a colour table or a list of names."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, get_args

from usvs_ext.core.errors import InputError
from usvs_ext.core.files import read_lines, read_text
from usvs_ext.core.model_info import UNKNOWN, Role
from usvs_ext.data.labels import Labels, Value, named_classes, plain_name

IGNORE_LABEL = "__ignore__"
IGNORED_NAMES = ("ignore", "void")
IGNORED_LABELS = frozenset({IGNORE_LABEL, *IGNORED_NAMES})
"""Of shapes and objects that count for nothing."""
_COLUMNS = {"class": "name", "label": "name", "class name": "name", "colour": "color"}
_COLUMNS |= {"red": "r", "green": "g", "blue": "b", "class id": "id", "pixel value": "id"}
_KEYS = {"name", "id", "color", "role"}


def labels_from(entries: Iterable[Any], ignore: Any = None) -> Labels:
    """From names, or tables of ``name``, ``id``, ``color`` and ``role``, all still as text.

    Entries of one name add up. Where none has an id or a colour, ids count from 0.
    """
    values: dict[str, list[Value]] = {}
    roles: dict[str, Role] = {}
    listed = [{"name": entry} if isinstance(entry, str) else entry for entry in entries]
    for entry in listed:
        if not isinstance(entry, dict) or not isinstance(entry.get("name"), str):
            raise InputError(f"a class must be a name, or have a `name`: got {entry}")
        entry = {_COLUMNS.get(key, key): value for key, value in entry.items()}
        name = plain_name(entry["name"])
        if entry.keys() - _KEYS:
            raise InputError(
                f"class {name!r} has {sorted(entry.keys() - _KEYS)}: use {sorted(_KEYS)}"
            )
        if name in values and not entry.keys() & {"id", "color"}:
            raise InputError(f"class {name!r} is listed twice")
        own = values.setdefault(name, [])
        own += map(_number, _several(entry.get("id", [])))
        own += _colors(entry.get("color", []))
        if "role" in entry:
            role: Any = plain_name(str(entry["role"])).replace("_", " ")
            if role not in get_args(Role) or roles.setdefault(name, role) != role:
                raise InputError(f"the role of {name!r} must be one of {', '.join(get_args(Role))}")
    ignored = values.pop(IGNORE_LABEL, [])
    for item in _several([] if ignore is None else ignore):
        is_id = isinstance(item, str) and not re.search(r"[#,;\s]", item.strip())
        ignored += [_number(item)] if is_id else _colors(item)
    if not any(values.values()):
        values = {name: [i] for i, name in enumerate(values)}
    for name in IGNORED_NAMES:
        ignored += values.pop(name, [])
    meanings: dict[Value, int] = dict.fromkeys(ignored, UNKNOWN)
    for index, (name, own) in enumerate(values.items()):
        if not own:
            raise InputError(f"class {name!r} needs an id or a colour, as the others have")
        for value in own:
            if meanings.setdefault(value, index) != index:
                raise InputError(f"{value} is given to {name!r} and to another class or `ignore`")
    return Labels(named_classes(values, roles), meanings)


def read_class_file(path: Path) -> list[Any]:
    """The entries in a CSV or TSV colour table, or in a text file with a name on each line."""
    if path.name.lower() == "labelmap.txt":
        return _label_map(path)
    if path.suffix.lower() == ".txt":
        return _listed_names(path)
    try:
        return _table(path)
    except csv.Error as error:
        raise InputError(f"{path} is not a table that we can read: {error}") from error


def _label_map(path: Path) -> list[Any]:
    """CVAT's lines of name:r,g,b:parts:actions. Its masks are coloured, or count through them."""
    rows = [line.split(":") for line in read_lines(path) if not line.startswith("#")]
    if not all(len(row) > 1 for row in rows):
        return _listed_names(path)
    return [{"name": row[0], "id": str(i), "color": row[1]} for i, row in enumerate(rows)]


def _table(path: Path) -> list[Any]:
    lines = read_text(path).splitlines(keepends=True)
    for start, line in enumerate(lines[:20]):  # a title may come before the header
        for delimiter in ",;\t":
            header = [_column(cell) for cell in next(csv.reader([line], delimiter=delimiter), [])]
            if "name" in header and ({*"rgb"} <= {*header} or {"color", "id"} & {*header}):
                rows = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
                return [
                    _entry(header, row, f"{path}, line {start + 1 + rows.line_num}")
                    for row in rows
                    if "".join(row).strip()
                ]
    raise InputError(f"{path} has no header with a `name` column and `r`, `g`, `b`, or `id`")


def _listed_names(path: Path) -> list[Any]:
    lines = [line for line in read_lines(path) if not line.startswith("#")]
    if lines and re.fullmatch(r"(class[ _]?)?(name|class|label)(e?s)?:?", plain_name(lines[0])):
        lines = lines[1:]
    # A line of prose or a row of a table here would shift every id after it.
    for form in (
        r"(?P<id>\d+)[\s:=,;]+(?P<name>\D.*)",
        r"(?P<name>\D.*?)\s*[:=,;\t]\s*(?P<id>\d+)",
    ):
        matches = [re.fullmatch(form, line) for line in lines]
        if all(matches):
            return [match.groupdict() for match in matches if match]
    if odd := [line for line in lines if re.search(r"[,;:=\t]|^\d+[\s.)]", line)]:
        raise InputError(
            f"{path}: expected a name on each line, or `ID NAME` on each, got {odd[0]!r}"
        )
    return lines


def _column(cell: str) -> str:
    name = plain_name(cell.replace("_", " "))
    return _COLUMNS.get(name, name)


def _entry(header: list[str], row: list[str], where: str) -> dict[str, Any]:
    wanted = [column for column in header if column in _KEYS | {*"rgb"}]
    cells = {column: cell.strip() for column, cell in zip(header, row, strict=False)}
    try:
        if len(wanted) > len({*wanted}) or "".join(row[len(header) :]).strip():
            raise InputError("the cells don't line up with the header's columns")
        if missing := [column for column in wanted if column != "role" and not cells.get(column)]:
            raise InputError(f"`{missing[0]}` is empty")
        entry: dict[str, Any] = {key: cells[key] for key in _KEYS if cells.get(key)}
        if {*"rgb"} <= {*header}:
            entry["color"] = [cells[channel] for channel in "rgb"]
        _colors(entry.get("color", []))
    except InputError as error:
        raise InputError(f"{where}: {error}") from error
    return entry


def _several(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _number(text: Any, most: int = 65535) -> int:
    # A spreadsheet may add ".0". Three zeros could be thousands, so they are refused.
    match = re.fullmatch(r"([0-9]{1,5})([.,]00?)?", text.strip()) if isinstance(text, str) else None
    if not match or int(match[1]) > most:
        raise InputError(f"expected a whole number from 0 to {most}, got {text!r}")
    return int(match[1])


def _colors(value: Any) -> list[Value]:
    if isinstance(value, str):
        if match := re.fullmatch(r"#([0-9a-fA-F]{6})", value.strip()):
            red, green, blue = bytes.fromhex(match[1])
            return [(red, green, blue)]
        value = re.findall(r"[^\s,;()]+", value)
    elif isinstance(value, list) and all(isinstance(v, list) or "#" in v for v in value):
        return [color for item in value for color in _colors(item)]
    if not isinstance(value, list) or len(value) != 3:
        raise InputError(f'a colour must be [r, g, b] or "#rrggbb" in quotes, got {value!r}')
    red, green, blue = (_number(part, 255) for part in value)
    return [(red, green, blue)]

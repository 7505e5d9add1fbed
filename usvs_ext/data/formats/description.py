"""Where a set's files are and what its masks mean, and the YAML file that says so."""

import os
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import yaml

from usvs_ext.core.errors import InputError
from usvs_ext.core.files import read_bytes, user_path
from usvs_ext.core.model_info import UNKNOWN
from usvs_ext.core.plain_yaml import PlainLoader
from usvs_ext.data.formats.class_lists import labels_from, read_class_file
from usvs_ext.data.labels import Labels, role_of

FORMAT_VERSION = 1
SPLITS = ("train", "val", "test")
WHOLE = "all"
"""The name of the one part of a set that has no splits."""
MAX_BYTES = 1 << 20


@dataclass(frozen=True)
class Part:
    """One split: ``images`` with ``masks``, or else ``labelme`` or ``objects``.

    ``list`` names a subset."""

    images: Path | None = None
    masks: Path | None = None
    labelme: Path | None = None
    list: Path | None = None
    panoptic: Path | None = None
    objects: Path | None = None
    """A folder of pictures with the files of a box tool."""


@dataclass(frozen=True)
class Description:
    """A set's parts by name. ``labels`` is None while the classes are not known."""

    parts: dict[str, Part]
    mask_suffix: str = ""
    labels: Labels | None = None


_PART_KEYS = [field.name for field in fields(Part)]


def read_description(path: Path) -> Description:
    """Read a data set's YAML file. Paths in it are taken from its own folder."""
    data = read_bytes(path, MAX_BYTES)
    try:
        return _parse(yaml.load(data, PlainLoader), path.parent)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid UTF-8 YAML: {error}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _parse(document: Any, folder: Path) -> Description:
    if isinstance(document, dict) and document.keys() & {"nc", "names", "categories"}:
        raise InputError("this is a box tool's own file: give the folder of its export")
    _check_keys(
        document, [*_PART_KEYS, *SPLITS, "format_version", "mask_suffix", "classes", "ignore"]
    )
    if document.get("format_version", "1") != str(FORMAT_VERSION):
        raise InputError(f"format_version {document['format_version']} needs a later usvs-ext")
    shared = {key: document[key] for key in _PART_KEYS if key in document}
    parts = {}
    names = [name for name in SPLITS if name in document]
    for name in names:
        _check_keys(document[name], _PART_KEYS)
    # Folders at the top that no split uses are the training frames.
    source = next((key for key in ("labelme", "objects") if key in shared), "images")
    if source in shared and "train" not in names and all(source in document[n] for n in names):
        names.insert(0, "train" if names else WHOLE)
    for name in names or [WHOLE]:
        own = document.get(name, {})
        part = parts[name] = Part(**{key: _locate(v, folder) for key, v in (shared | own).items()})
        if sum(map(bool, (part.labelme, part.objects, part.images and part.masks))) != 1:
            raise InputError(f"`{name}` needs either `images` and `masks`, `labelme` or `objects`")
    entries, suffix = document.get("classes"), document.get("mask_suffix", "")
    if isinstance(entries, str):
        entries = read_class_file(_locate(entries, folder))
    if isinstance(entries, dict):
        entries = [{"id": key, "name": name} for key, name in entries.items()]
    if not isinstance(suffix, str):
        raise InputError(f"`mask_suffix` must be text, got {suffix!r}")
    if entries is None and "ignore" in document:
        raise InputError("`ignore` needs `classes` beside it")
    labels = None if entries is None else labels_from(entries, document.get("ignore"))
    return Description(parts, suffix.removesuffix(".png"), labels)


def _check_keys(block: Any, known: list[str]) -> None:
    if not isinstance(block, dict):
        raise InputError(
            f"expected `key: value` lines with keys from {', '.join(known)}, got {block!r}"
        )
    for key in block.keys() - known:
        raise InputError(f"unknown key {key!r}: choose from {', '.join(known)}")


def _locate(text: Any, folder: Path) -> Path:
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"expected a path, got {text!r}")
    path = folder / user_path(text.strip().replace("\\", "/"))
    if not os.path.exists(path):  # noqa: PTH110 (pathlib's raises for a long name)
        raise InputError(f"{text!r} does not exist (looked for {path})")
    return path


def to_yaml(description: Description, folder: Path | None) -> str:
    """The text of a file to be kept in ``folder``, or with None, anywhere."""
    document: dict[str, Any] = {"format_version": FORMAT_VERSION}
    for name, part in description.parts.items():
        paths = {
            key: os.path.relpath(path.resolve(), folder.resolve())
            if folder
            else str(path.resolve())
            for key, path in vars(part).items()
            if path
        }
        document |= paths if name == WHOLE else {name: paths}
    if description.mask_suffix:
        document["mask_suffix"] = description.mask_suffix
    if (labels := description.labels) and not labels.of_objects:

        def values(index: int, kind: type | Any) -> list[Any]:
            own = [v for v, k in labels.meanings.items() if k == index and isinstance(v, kind)]
            return [v if isinstance(v, int) else f"#{bytes(v).hex()}" for v in own]

        document["classes"] = []
        for i, c in enumerate(labels.classes):
            found = {"id": values(i, int), "color": values(i, tuple)}
            given = {key: v[0] if len(v) == 1 else v for key, v in found.items() if v}
            role = {} if c.role == role_of(c.name) else {"role": c.role}
            document["classes"].append({"name": c.name, **given, **role})
        if ignored := values(UNKNOWN, int | tuple):
            document["ignore"] = ignored
    return yaml.safe_dump(
        document, sort_keys=False, default_flow_style=None, allow_unicode=True, width=200
    )

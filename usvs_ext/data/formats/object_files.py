"""Finding and reading the box tools' files: COCO, Pascal VOC's XML, MOT and YOLO."""

import glob
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree

import yaml

from usvs_ext.core.errors import DAMAGE, InputError
from usvs_ext.core.files import list_files, read_bytes, read_lines, read_text
from usvs_ext.core.plain_yaml import PlainLoader
from usvs_ext.data.formats.annotations import Annotated, Annotation, Found, box_round
from usvs_ext.data.labels import plain_name
from usvs_ext.media.pictures import PICTURE_SUFFIXES

MAX_BYTES = 256 << 20
COCO_KEYS = re.compile(rb'"(annotations|licenses)"\s*:')
COCO_NAMES = re.compile(r"coco|^instances_|^result\.")
"""Either shows a COCO file, even one that is cut off."""
YOLO_NAMES = ("data.yaml", "classes.txt", "obj.names")


def read_objects(folder: Path, names_from: Sequence[Path] = ()) -> Found:
    """The annotated pictures under a folder, in whichever form it has. A picture that no file
    speaks of is left out. ``names_from`` are more folders in which YOLO's class names may be."""
    pictures = _Pictures(folder)
    readers: list[Callable[[], Found]] = [
        lambda: _coco(folder, pictures),
        lambda: _voc(folder, pictures),
        lambda: _mot(folder),
        lambda: _yolo(folder, pictures, names_from),
    ]
    return next(filter(None, (read() for read in readers)), {})


class _Pictures:
    def __init__(self, folder: Path) -> None:
        self.paths, self._by_stem = list_files(folder, PICTURE_SUFFIXES), defaultdict(list)
        for path in self.paths:
            self._by_stem[path.stem].append(path)

    def named(self, stated: str) -> Path:
        """The one whose path ends most like this, as tools write paths of their own."""
        parts = PureWindowsPath(stated).parts[::-1]
        stem = PureWindowsPath(stated).stem
        found = self._by_stem[stem] or self._by_stem[unquote(stem)]
        likeness = [sum(a == b for a, b in zip(p.parts[::-1], parts, strict=False)) for p in found]
        if not found:
            raise InputError(f"its picture {parts[0]!r} is missing")
        if likeness.count(max(likeness)) != 1:
            raise InputError(f"{len(found)} pictures are named {parts[0]!r}")
        return found[likeness.index(max(likeness))]


@contextmanager
def _reading(path: Path, form: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(str(error) if str(path) in str(error) else f"{path}: {error}") from error
    except (*DAMAGE, SyntaxError, yaml.YAMLError) as error:
        raise InputError(f"{path} is not a whole {form} file ({error!r})") from error


def _coco(folder: Path, pictures: _Pictures) -> Found:
    found: Found = {}
    of_subset = (folder.parent.parent / "annotations").glob(f"*_{glob.escape(folder.name)}.json")
    for path in list_files(folder, {".json"}) or sorted(of_subset):
        data = read_bytes(path, MAX_BYTES)
        if not (COCO_KEYS.search(data) or COCO_NAMES.search(path.name)):
            continue
        with _reading(path, "COCO"):
            document, objects = json.loads(data), defaultdict(list)
            names = {kind["id"]: plain_name(kind["name"]) for kind in document["categories"]}
            for entry in document["annotations"]:
                objects[entry["image_id"]].append(_coco_object(entry, names[entry["category_id"]]))
            for image in document["images"]:
                size = int(image.get("width") or 0), int(image.get("height") or 0)
                own = Annotated(str(path), tuple(objects[image["id"]]), size if all(size) else None)
                found[pictures.named(image["file_name"])] = own
    return found


def _coco_object(entry: dict[str, Any], name: str) -> Annotation:
    shape = entry.get("segmentation") or []
    outlines = () if isinstance(shape, dict) else tuple(tuple(map(float, o)) for o in shape if o)
    if any(len(outline) % 2 for outline in outlines):
        raise ValueError("a polygon has an odd count of numbers")
    if entry.get("bbox"):
        left, top, width, height = map(float, entry["bbox"])
        box: tuple[float, ...] = left, top, left + width, top + height
    else:
        box = box_round([number for outline in outlines for number in outline])
    counts = shape["counts"] if isinstance(shape, dict) else ()
    runs = _unpacked(counts) if isinstance(counts, str) else tuple(map(int, counts))
    return Annotation(name, box, outlines, runs)


def _unpacked(text: str) -> tuple[int, ...]:
    """COCO packs five bits to a letter, lowest first, with a sixth that says that more follow.

    Each number is signed, and from the fourth on is the difference from the one two before it.
    """
    runs, value, shift = list[int](), 0, 0
    for letter in text:
        bits = ord(letter) - ord("0")
        value, shift = value | (bits % 32) << shift, shift + 5
        if shift > 64:
            raise ValueError("a run is too long")
        if not bits & 32:
            value -= (1 << shift) if bits & 16 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return tuple(runs)


def _voc(folder: Path, pictures: _Pictures) -> Found:
    found: Found = {}
    apart = folder.with_name("Annotations") if folder.name == "JPEGImages" else folder
    for path in list_files(apart if apart.is_dir() else folder, {".xml"}):
        with _reading(path, "Pascal VOC"):
            root = ElementTree.fromstring(read_bytes(path, MAX_BYTES))
            if root.tag != "annotation":
                continue
            objects = tuple(
                Annotation(
                    plain_name(node.findtext("name") or ""),
                    tuple(
                        _number(node, f"bndbox/{side}") for side in ("xmin", "ymin", "xmax", "ymax")
                    ),
                )
                for node in root.findall("object")
            )
            width, height = (
                int(float(root.findtext(f"size/{side}") or 0)) for side in ("width", "height")
            )
            size = (width, height) if width and height else None
            found[pictures.named(str(path.with_suffix(".jpg")))] = Annotated(
                str(path), objects, size
            )
    return found


def _number(node: ElementTree.Element, place: str) -> float:
    return float(node.findtext(place) or "")


def _mot(folder: Path) -> Found:
    """Each gt.txt goes with the pictures of its sequence, which are numbered from 0 or 1."""
    found: Found = {}
    for path in (path for path in list_files(folder, {".txt"}) if path.name == "gt.txt"):
        sequence = path.parents[1] if path.parent.name == "gt" else path.parent
        frames, objects = list_files(sequence, PICTURE_SUFFIXES), defaultdict(list)
        with _reading(path, "MOT"):
            _require_unbroken(frames)
            for line in read_lines(path):
                frame, _, left, top, width, height = map(float, line.split(",")[:6])
                if not 1 <= frame <= len(frames):
                    raise InputError(f"the picture of its frame {frame:g} is missing")
                objects[frame].append(Annotation("object", (left, top, left + width, top + height)))
        found |= {
            frame: Annotated(str(path), tuple(objects[i])) for i, frame in enumerate(frames, 1)
        }
    return found


def _require_unbroken(frames: Sequence[Path]) -> None:
    """A gap would move every later box onto another frame."""
    numbers = [int(last[0]) for frame in frames if (last := re.search(r"\d+$", frame.stem))]
    for expected, number in enumerate(numbers, min([1, *numbers])):
        if number != expected:
            raise InputError(f"the picture numbered {expected} is missing")


def _yolo(folder: Path, pictures: _Pictures, names_from: Sequence[Path]) -> Found:
    found: Found = {}
    names = None
    for picture in pictures.paths:
        parts = picture.with_suffix(".txt").parts
        apart = [
            Path(*parts[:i], "labels", *parts[i + 1 :])
            for i, p in enumerate(parts)
            if p == "images"
        ]
        if path := next(filter(Path.is_file, [Path(*parts), *apart[-1:]]), None):
            names = _yolo_names([folder, *names_from]) if names is None else names
            with _reading(path, "YOLO"):
                rows = [list(map(float, line.split())) for line in read_lines(path)]
                objects = tuple(_yolo_object(row, names) for row in rows if len(row) > 1)
                found[picture] = Annotated(str(path), objects, (1, 1))
    read = {Path(own.file) for own in found.values()}
    for labels in {path.parent for path in read if "labels" in path.parts[-3:]}:
        strays = {path for path in labels.glob("*.txt") if path.name not in YOLO_NAMES} - read
        if strays:
            raise InputError(f"{min(strays)}: its picture is missing")
    return found


def _yolo_object(row: list[float], names: dict[int, str]) -> Annotation:
    """A class, and then a box by its middle and size, or a polygon."""
    name, numbers = names.get(int(row[0]), f"class {int(row[0])}"), row[1:]
    if len(numbers) % 2 or len(numbers) < 4 or not all(-0.5 <= x <= 1.5 for x in numbers):
        raise InputError(
            "a line must be a class, and then a box or a polygon in shares from 0 to 1"
        )
    if len(numbers) > 4:
        return Annotation(name, box_round(numbers), (tuple(numbers),))
    x, y, width, height = numbers
    return Annotation(name, (x - width / 2, y - height / 2, x + width / 2, y + height / 2))


def _yolo_names(folders: Sequence[Path]) -> dict[int, str]:
    path = next((f / name for f in folders for name in YOLO_NAMES if (f / name).is_file()), None)
    if path is None:
        return {}
    with _reading(path, "YOLO names"):
        names = (
            yaml.load(read_text(path), PlainLoader)["names"]
            if path.suffix == ".yaml"
            else read_lines(path)
        )
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        return {int(number): plain_name(name) for number, name in pairs}

"""Finding and reading the box tools' files: COCO, Pascal VOC's XML, MOT and YOLO."""

import glob
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import Any, TypeVar
from urllib.parse import unquote
from xml.etree import ElementTree

import yaml

from usvs_ext.core.errors import DAMAGE, InputError, refuse
from usvs_ext.core.files import list_files, read_bytes, read_lines, read_text
from usvs_ext.core.plain_yaml import PlainLoader
from usvs_ext.data.formats.annotations import Annotated, Annotation, Found, box_round
from usvs_ext.data.labels import plain_name
from usvs_ext.media.pictures import PICTURE_SUFFIXES

MAX_BYTES = 256 << 20
COCO_KEYS = re.compile(rb'"(annotations|licenses)"\s*:')
COCO_NAMES = re.compile(r"coco|^instances_|^result\.")
"""Either shows a COCO file, even one that is cut off."""
T = TypeVar("T")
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
                picture = pictures.named(image["file_name"])
                found[picture] = _merged(found[picture], own) if picture in found else own
    return found


def _merged(first: Annotated, second: Annotated) -> Annotated:
    """One picture's objects from two entries, as from a file of boats and one of buoys."""
    if first.size and second.size and first.size != second.size:
        raise InputError(f"{first.file} gives one of its pictures another size")
    objects = tuple(dict.fromkeys(first.objects + second.objects))
    return Annotated(second.file, objects, first.size or second.size)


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


def _read_each(paths: Iterable[Path], form: str, read: Callable[[Path], Found]) -> Found:
    """One error names all the files that can't be read."""
    found: Found = {}
    problems = []
    for path in paths:
        try:
            with _reading(path, form):
                found |= read(path)
        except InputError as error:
            problems.append(str(error))
    refuse(problems)
    return found


def _rows(path: Path, separator: str | None, parse: Callable[[list[float]], T]) -> Iterator[T]:
    """What ``parse`` makes of each line's numbers. An error names its line."""
    for number, line in enumerate(read_text(path).splitlines(), 1):
        try:
            if line.strip():
                yield parse([float(word) for word in line.strip(" ,").split(separator)])
        except (ValueError, OverflowError) as error:
            raise InputError(f"line {number}: {error}") from error


def _voc(folder: Path, pictures: _Pictures) -> Found:
    def read(path: Path) -> Found:
        root = ElementTree.fromstring(read_bytes(path, MAX_BYTES))
        if root.tag != "annotation":
            return {}
        objects = tuple(map(_voc_object, root.findall("object")))
        sides = (root.findtext(f"size/{side}") or 0 for side in ("width", "height"))
        width, height = (int(float(side)) for side in sides)
        size = (width, height) if width and height else None
        return {pictures.named(str(path.with_suffix(".jpg"))): Annotated(str(path), objects, size)}

    apart = folder.with_name("Annotations") if folder.name == "JPEGImages" else folder
    return _read_each(list_files(apart if apart.is_dir() else folder, {".xml"}), "Pascal VOC", read)


def _voc_object(node: ElementTree.Element) -> Annotation:
    box = tuple(_number(node, f"bndbox/{side}") for side in ("xmin", "ymin", "xmax", "ymax"))
    return Annotation(plain_name(node.findtext("name") or ""), box)


def _number(node: ElementTree.Element, place: str) -> float:
    return float(node.findtext(place) or "")


def _mot(folder: Path) -> Found:
    """Each gt.txt goes with the pictures of its sequence, which are numbered from 0 or 1."""

    def read(path: Path) -> Found:
        sequence = path.parents[1] if path.parent.name == "gt" else path.parent
        frames, objects = list_files(sequence, PICTURE_SUFFIXES), defaultdict(list)
        _require_unbroken(frames)
        for frame, one in _rows(path, ",", _mot_object):
            if not 1 <= frame <= len(frames):
                raise InputError(f"the picture of its frame {frame} is missing")
            objects[frame].append(one)
        return {frame: Annotated(str(path), tuple(objects[i])) for i, frame in enumerate(frames, 1)}

    return _read_each((p for p in list_files(folder, {".txt"}) if p.name == "gt.txt"), "MOT", read)


def _mot_object(row: list[float]) -> tuple[int, Annotation]:
    if len(row) < 6:
        raise InputError("it must be a frame, an id, left, top, width and height, split by commas")
    frame, _, left, top, width, height = row[:6]
    return int(frame), Annotation("object", (left, top, left + width, top + height))


def _require_unbroken(frames: Sequence[Path]) -> None:
    """A gap would move every later box onto another frame."""
    numbers = [int(last[0]) for frame in frames if (last := re.search(r"\d+$", frame.stem))]
    for expected, number in enumerate(numbers, min([1, *numbers])):
        if number != expected:
            raise InputError(f"the picture numbered {expected} is missing")


def _yolo(folder: Path, pictures: _Pictures, names_from: Sequence[Path]) -> Found:
    picture_of = {path: picture for picture in pictures.paths if (path := _yolo_file(picture))}
    if not picture_of:
        return {}
    names = _yolo_names([folder, *names_from])

    def read(path: Path) -> Found:
        if path not in picture_of:
            raise InputError("its picture is missing")
        objects = _rows(path, None, lambda row: _yolo_object(row, names) if len(row) > 1 else None)
        return {picture_of[path]: Annotated(str(path), tuple(filter(None, objects)), (1, 1))}

    label_folders = {path.parent for path in picture_of if "labels" in path.parts[-3:]}
    others = [p for own in label_folders for p in own.glob("*.txt") if p.name not in YOLO_NAMES]
    return _read_each(dict.fromkeys([*picture_of, *sorted(others)]), "YOLO", read)


def _yolo_file(picture: Path) -> Path | None:
    """It is beside the picture, or has labels/ in place of the last images/ in its path."""
    parts = list(picture.with_suffix(".txt").parts)
    places = [Path(*parts)]
    if "images" in parts:
        parts[-1 - parts[::-1].index("images")] = "labels"
        places.append(Path(*parts))
    return next(filter(Path.is_file, places), None)


def _yolo_object(row: list[float], names: dict[int, str]) -> Annotation:
    """A class, and then a box by its middle and size, or a polygon."""
    name, numbers = names.get(int(row[0]), f"class {int(row[0])}"), row[1:]
    if len(numbers) % 2 or len(numbers) < 4 or not all(-0.5 <= x <= 1.5 for x in numbers):
        raise InputError("it must be a class, and then a box or a polygon in shares from 0 to 1")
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

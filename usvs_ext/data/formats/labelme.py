"""Labelme's JSON files: reading them, and drawing their shapes as Labelme does."""

import base64
import hashlib
import io
import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageDraw

from usvs_ext.core.boxes import Boxes, clipped
from usvs_ext.core.errors import DAMAGE, InputError
from usvs_ext.core.files import list_files, read_bytes
from usvs_ext.core.model_info import MARITIME_CLASSES, UNKNOWN, ClassInfo
from usvs_ext.data.formats.class_lists import IGNORED_LABELS
from usvs_ext.data.labels import Labels, named_classes, plain_name, role_of
from usvs_ext.media.pictures import (
    PICTURE_SUFFIXES,
    UInt8Array,
    check_size,
    decode_picture,
    read_picture,
)

BACKGROUND = "_background_"
LINE_WIDTH, POINT_RADIUS = 10, 5
MAX_COORDINATE = 1e6
SIZE_KEYS = "imageHeight", "imageWidth"
LARGEST_BURIED = 0.25
"""A larger share of the frame that is wholly painted over was only a first coat."""
LEAST_SHORE = 5
"""In pixels. A thinner unpainted strip is a sliver."""
MAX_BYTES = 256 << 20

Shape = dict[str, Any]
_SUFFIXES = sorted({case(s) for s in PICTURE_SUFFIXES for case in (str.lower, str.upper)})
_FAULTS = (*DAMAGE, OSError)


def find_labelme_files(folder: Path) -> Iterator[Path]:
    """The JSON files that are Labelme's, or that lie beside a picture and so ought to be."""
    for path in list_files(folder, {".json"}):
        if _beside(path) or (path.stat().st_size <= MAX_BYTES and b'"shapes"' in path.read_bytes()):
            yield path


def _beside(path: Path) -> Path | None:
    return next((path.with_suffix(s) for s in _SUFFIXES if path.with_suffix(s).is_file()), None)


@dataclass(frozen=True)
class LabelmeFile:
    """One parsed file."""

    path: Path
    document: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> "LabelmeFile":
        """Parse a file. One that isn't Labelme's is an error that names it."""
        data = read_bytes(path, MAX_BYTES)
        try:
            file = cls(path, json.loads(data))
            file.names()
        except _FAULTS as error:
            raise InputError(f"{path} is not a whole UTF-8 Labelme file ({error!r})") from error
        return file

    def names(self) -> set[str]:
        """The labels in use."""
        return {plain_name(shape["label"]) for shape in self.document["shapes"]}

    def picture_path(self) -> Path | None:
        """The picture that the file names, wherever it has been moved beside the file."""
        stated = PureWindowsPath(str(self.document.get("imagePath") or ""))
        places = self.path.parent / stated.as_posix(), self.path.parent / stated.name
        named = next(filter(os.path.isfile, places), None)  # which takes any text
        beside = _beside(self.path)
        if named and beside and named.stem != beside.stem:
            raise InputError(
                f"{self.path} lies beside {beside.name} but names {named.name}: if it is a copy, "
                "correct its imagePath"
            )
        return named or beside

    def picture(self) -> UInt8Array:
        """The upright picture, from its own file or else from the copy inside this one."""
        if path := self.picture_path():
            return read_picture(path)
        if not self.document.get("imageData"):
            raise InputError(
                f"{self.path}: its picture {self.document.get('imagePath')!r} is missing"
            )
        try:
            return decode_picture(base64.b64decode(self.document["imageData"]), self.path)
        except (ValueError, TypeError) as error:
            raise InputError(f"{self.path}: the picture inside it is damaged") from error

    def mask(self, size: tuple[int, ...], classes: Sequence[ClassInfo]) -> UInt8Array:
        """The shapes in order, and then the rest."""
        self._check_size(size)
        ids = dict.fromkeys([*IGNORED_LABELS, BACKGROUND], UNKNOWN) | {
            c.name: i for i, c in enumerate(classes)
        }
        if strange := self.names() - ids.keys():
            raise InputError(
                f"{self.path}: the labels {sorted(strange)} are not in the list of classes "
                "(from labels.txt here or one folder up, the YAML file, or --classes)"
            )
        try:
            mask = draw_shapes(self.document["shapes"], size, ids, UNKNOWN)
            self._unbury(mask, ids, classes)
            is_bare = draw_shapes(self.document["shapes"], size, dict.fromkeys(ids, 0), 1) > 0
            is_unlabelled = is_bare.all()
            return mask if is_unlabelled else with_the_rest(mask, is_bare, classes)
        except _FAULTS as error:
            raise InputError(f"{self.path} has a shape that can't be drawn ({error!r})") from error

    def is_of_boxes(self) -> bool:
        """Whether it has nothing but rectangles round obstacles."""
        return all(
            shape.get("shape_type") == "rectangle" and role_of(shape["label"]) == "obstacle"
            for shape in self.document["shapes"]
        )

    def boxes(self, size: tuple[int, ...]) -> Boxes:
        """Its rectangles as (N, 4), less those to be ignored."""
        self._check_size(size)
        shapes = [
            s for s in self.document["shapes"] if plain_name(s["label"]) not in IGNORED_LABELS
        ]
        try:
            corners = [np.array(shape["points"], float).reshape(-1, 2) for shape in shapes]
            boxes = np.reshape([[*c.min(0), *c.max(0)] for c in corners], (-1, 4))
        except _FAULTS as error:
            raise InputError(f"{self.path} has a shape that can't be read ({error!r})") from error
        return clipped(boxes, size)

    def _check_size(self, size: tuple[int, ...]) -> None:
        stated = [self.document.get(key) or side for key, side in zip(SIZE_KEYS, size, strict=True)]
        if [str(side).strip().removesuffix(".0") for side in stated] != list(map(str, size)):
            raise InputError(
                f"{self.path} was drawn on {stated[1]}x{stated[0]}, "
                f"but its picture is {size[1]}x{size[0]}"
            )

    def _unbury(
        self, mask: UInt8Array, ids: Mapping[str, int], classes: Sequence[ClassInfo]
    ) -> None:
        """Paint again each obstacle that later water or sky has covered whole."""
        open_ids = [i for i, c in enumerate(classes) if c.role in ("water", "sky")]
        own = [(shape, ids[plain_name(shape["label"])]) for shape in self.document["shapes"]]
        last_open = max((i for i, (_, value) in enumerate(own) if value in open_ids), default=0)
        for shape, value in own[:last_open]:
            if value != UNKNOWN and classes[value].role == "obstacle":
                canvas = Image.new("L", mask.shape[::-1])
                draw_shape(canvas, shape, 1)
                inside = np.asarray(canvas) > 0
                if inside.mean() < LARGEST_BURIED and np.isin(mask[inside], open_ids).all():
                    mask[inside] = value

    def is_model_labelled(self) -> bool:
        """Whether the file is still, to the byte, as ``model_labelled_text`` gave it."""
        rest = {key: value for key, value in self.document.items() if key != "usvs_digest"}
        return "usvs_digest" in self.document and _sealed(rest).encode() == self.path.read_bytes()


def model_labelled_text(shapes: list[Shape], picture_name: str, size: tuple[int, ...]) -> str:
    """A Labelme file, flagged as a model's work and sealed so that any later edit shows."""
    about = {
        "imagePath": picture_name,
        "imageData": None,
        "imageHeight": size[0],
        "imageWidth": size[1],
    }
    return _sealed(
        {"version": "5.0.1", "flags": {"model-labelled": True}, "shapes": shapes, **about}
    )


def _sealed(document: dict[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps(document).encode()).hexdigest()
    return json.dumps(document | {"usvs_digest": digest}) + "\n"


def labels_of(names: set[str]) -> Labels:
    """Ids that depend only on which names are in use, with a class for what no shape covers."""
    names = names - IGNORED_LABELS
    has_all_roles = {role_of(name) for name in names} >= {c.role for c in MARITIME_CLASSES}
    usual = (BACKGROUND, *(c.name for c in MARITIME_CLASSES))
    first = [name for name in usual if name in names or (name == BACKGROUND and not has_all_roles)]
    last = [] if {BACKGROUND, "obstacle"} & {*first} else [BACKGROUND]
    return Labels.in_order(named_classes([*first, *sorted(names - {*first}), *last]))


def with_the_rest(
    mask: UInt8Array, is_bare: np.ndarray, classes: Sequence[ClassInfo]
) -> UInt8Array:
    """Gives what no shape covers its class, by this picture's own shapes alone.

    That is ``_background_``, or beside water ``obstacle``. Where sky is drawn too, slivers are
    ignored, or they would teach a shore along every horizon.
    """
    ids = {c.name: i for i, c in enumerate(classes)}
    roles = {c.role for i, c in enumerate(classes) if c.role != "obstacle" and (mask == i).any()}
    rest = ids.get(BACKGROUND, ids.get("obstacle", UNKNOWN) if "water" in roles else UNKNOWN)
    if roles >= {"water", "sky"}:
        square = np.ones((LEAST_SHORE, LEAST_SHORE), np.uint8)
        is_bare = cv2.morphologyEx(is_bare.view(np.uint8), cv2.MORPH_OPEN, square) > 0
    return np.where(is_bare, np.uint8(rest), mask)


def draw_shapes(
    shapes: Sequence[Shape], size: tuple[int, ...], ids: Mapping[str, int], rest: int
) -> UInt8Array:
    """Paint each shape's id over those before it."""
    canvas = Image.new("L", (size[1], size[0]), rest)
    for shape in shapes:
        draw_shape(canvas, shape, ids[plain_name(shape["label"])])
    return np.array(canvas)


def draw_shape(canvas: Image.Image, shape: Shape, value: int) -> None:
    """Paint one shape."""
    pen, kind = ImageDraw.Draw(canvas), shape.get("shape_type") or "polygon"
    points = [(float(x), float(y)) for x, y in shape["points"]]
    if not all(abs(v) < MAX_COORDINATE for point in points for v in point):
        raise ValueError("a point is far outside the picture")
    (left, top), (right, bottom) = np.min(points, 0).tolist(), np.max(points, 0).tolist()
    if kind in ("polygon", "oriented_rectangle"):
        pen.polygon(points if len(points) > 2 else points * 3, value, value)
    elif kind == "rectangle":
        pen.rectangle((left, top, right, bottom), value, value)
    elif kind in ("line", "linestrip"):
        pen.line(points, value, LINE_WIDTH, joint="curve")
    elif kind in ("circle", "point"):
        (x, y), radius = points[0], math.dist(*points) if kind == "circle" else POINT_RADIUS
        pen.ellipse((x - radius, y - radius, x + radius, y + radius), value, value)
    elif kind == "mask":
        stencil = Image.open(io.BytesIO(base64.b64decode(shape["mask"])))
        check_size(stencil.height, stencil.width)
        canvas.paste(value, (round(left), round(top)), Image.fromarray(np.asarray(stencil) != 0))
    else:
        raise ValueError(f"unknown shape type {kind!r}")

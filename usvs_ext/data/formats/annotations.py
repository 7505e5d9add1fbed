"""Objects as the box tools store them, and turning them into a mask, boxes or both."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from usvs_ext.core.boxes import Boxes, clipped
from usvs_ext.core.errors import InputError
from usvs_ext.core.model_info import UNKNOWN
from usvs_ext.data.formats.class_lists import IGNORED_LABELS
from usvs_ext.data.formats.labelme import MAX_COORDINATE, with_the_rest
from usvs_ext.data.labels import Labels
from usvs_ext.media.pictures import UInt8Array


@dataclass(frozen=True, slots=True)
class Annotation:
    """One object. With no ``outlines`` or ``runs`` it is only a box."""

    name: str
    box: tuple[float, ...]
    outlines: tuple[tuple[float, ...], ...] = ()
    """Polygons, each as x, y, x, y and so on."""
    runs: tuple[int, ...] = ()
    """Lengths of outside and inside by turns, down each column."""


@dataclass(frozen=True, slots=True)
class Annotated:
    """One picture's objects. ``size`` is the (width, height) that they count in: (1, 1) for YOLO's
    shares, and None if it isn't stated."""

    file: str
    objects: tuple[Annotation, ...]
    size: tuple[int, int] | None = None


Found = dict[Path, Annotated]
"""By picture."""


def box_round(numbers: Sequence[float]) -> tuple[float, ...]:
    """Of points given as x, y, x, y and so on."""
    return min(numbers[::2]), min(numbers[1::2]), max(numbers[::2]), max(numbers[1::2])


def draw_objects(
    annotated: Annotated, size: tuple[int, ...], labels: Labels
) -> tuple[UInt8Array, Boxes | None]:
    """In a set of objects alone, a mask of their outlines and their boxes. Else only a mask."""
    scale = np.array(size[::-1]) if annotated.size == (1, 1) else np.ones(2)
    if annotated.size not in (None, (1, 1), size[::-1]):
        drawn_on = "{}x{}".format(*annotated.size or ())
        raise InputError(f"it was drawn on {drawn_on}, but its picture is {size[1]}x{size[0]}")
    objects = [one for one in annotated.objects if one.name not in IGNORED_LABELS]
    boxes = np.reshape([one.box for one in objects], (-1, 4)) * np.tile(scale, 2)
    is_outside = (boxes[:, :2] > size[::-1]).any() or (boxes[:, 2:] < 0).any()
    is_inside_out = (boxes[:, 2:] < boxes[:, :2]).any()
    if is_outside or is_inside_out or not (np.abs(boxes) < MAX_COORDINATE).all():
        raise InputError("a box is inside out, or outside the picture")
    mask, ids = np.full(size, UNKNOWN, np.uint8), {c.name: i for i, c in enumerate(labels.classes)}
    if labels.of_objects:
        for one in objects:
            if one.outlines or one.runs:
                mask[_stencil(one, size, scale)] = ids["obstacle"]
        return mask, clipped(boxes, size)
    if strange := {one.name for one in objects} - ids.keys():
        raise InputError(f"the labels {sorted(strange)} are not in the list of classes")
    is_bare = np.ones(size, bool)

    def layer(one: Annotation) -> int:
        """These formats have no order, so what is ignored covers water, and obstacles cover all."""
        if one.name in IGNORED_LABELS:
            return 1
        return 2 if labels.classes[ids[one.name]].role == "obstacle" else 0

    for one in sorted(annotated.objects, key=layer):
        inside = _stencil(one, size, scale)
        mask[inside], is_bare[inside] = ids.get(one.name, UNKNOWN), False
    has_water = any(labels.classes[ids[one.name]].role == "water" for one in objects)
    return with_the_rest(mask, is_bare, labels.classes) if has_water else mask, None


def _stencil(one: Annotation, size: tuple[int, ...], scale: np.ndarray) -> NDArray[np.bool_]:
    if one.runs:
        if sum(one.runs) != size[0] * size[1] or min(one.runs) < 0:
            raise InputError("a run-length mask doesn't fit its picture")
        return np.repeat(np.arange(len(one.runs)) % 2 == 1, one.runs).reshape(size[::-1]).T
    left, top, right, bottom = one.box
    canvas = Image.new("1", (size[1], size[0]))
    for outline in one.outlines or [(left, top, right, top, right, bottom, left, bottom)]:
        points = (np.reshape(outline, (-1, 2)) * scale).clip(-MAX_COORDINATE, MAX_COORDINATE)
        ImageDraw.Draw(canvas).polygon(points.ravel().tolist() * (1 if len(points) > 2 else 3), 1)
    return np.asarray(canvas)

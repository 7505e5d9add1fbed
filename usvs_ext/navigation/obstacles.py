"""The pieces of obstacle in a mask, and where each meets the water."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from usvs_ext.media.pictures import UInt8Array
from usvs_ext.navigation.camera import View

WIDEST_BOUNDS = 2
"""A range is given only if its upper bound is within this many times its lower."""


@dataclass(frozen=True)
class Obstacle:
    """One 8-connected piece of obstacle. The shore is one too."""

    box: tuple[int, int, int, int]
    """Left, top, right and bottom in pixels; right and bottom are exclusive."""
    area: int
    confidence: float | None = None
    """The network's highest probability of obstacle within it."""
    waterline: tuple[int, int] | None = None
    """The (x, y) of its nearest pixel. None if only sky is below it, as for a piece of a mast."""
    bearing: float | None = None
    """Of the waterline point, in radians to port."""
    range: float | None = None
    range_min: float | None = None
    range_max: float | None = None
    """Metres. None where it is unbounded, and ``range`` also where the bounds are far apart."""
    position: tuple[float, float] | None = None
    """Where ``range`` puts it, in metres ahead of the boat's centre and to port."""


def find_obstacles(
    obstacle: UInt8Array,
    sky: UInt8Array,
    unseen: UInt8Array,
    probability: NDArray[np.float32] | None,
    view: View | None,
) -> list[Obstacle]:
    """Largest first. The masks are 1 where the thing is, and ``probability`` has any size."""
    _, top, _, rows = cv2.boundingRect(obstacle)
    if not rows:
        return []
    (height, width), band = obstacle.shape, obstacle[top : top + rows]
    count, pieces = cv2.connectedComponents(band, connectivity=8)
    runs = _runs_of(band, top, np.asarray(pieces, np.int32), count)
    areas = np.add.reduceat(runs.right - runs.left, runs.firsts).tolist()
    confidences: Sequence[float | None] = [None] * len(areas)
    if probability is not None:
        confidences = _confidences(runs, probability, obstacle.shape)
    found = list(map(Obstacle, _boxes(runs), areas, confidences))

    standing, below = band.copy(), np.s_[top + 1 : top + rows + 1]
    standing[: height - top - 1] &= 1 - (obstacle[below] | sky[below])
    y, x = np.divmod(np.flatnonzero(standing.view(bool)), width)
    owners, y = pieces[y, x], y + top
    angles = view.angles(np.column_stack([x, y + 0.5])) if view else None
    nearness = y if angles is None else angles[1]
    for owner, foot in _nearest_feet(owners, x, nearness, count):
        column, row = int(x[foot]), int(y[foot])
        piece = replace(found[owner - 1], waterline=(column, row))
        if view and angles is not None:
            cut_off = is_cut_off(unseen, row + 1, slice(column, column + 1))
            piece = _placed(piece, view, angles[0][foot], angles[1][foot], cut_off)
        found[owner - 1] = piece
    return sorted(found, key=lambda piece: -piece.area)


def is_cut_off(unseen: UInt8Array, row_below: int, columns: slice) -> bool:
    """Whether the frame's bottom, the hull or a blind patch hides the true waterline."""
    return row_below >= len(unseen) or bool(unseen[row_below, columns].any())


def _nearest_feet(
    owners: NDArray[Any], x: NDArray[Any], nearness: NDArray[Any], count: int
) -> Iterator[tuple[int, int]]:
    """Each piece that stands on something, and the middle one of its nearest pixels."""
    order = np.lexsort((x, -nearness, owners))
    starts = np.searchsorted(owners[order], np.arange(1, count + 1)).tolist()
    for owner, (start, end) in enumerate(pairwise(starts), 1):
        if start < end:
            feet = order[start:end]
            yield owner, feet[np.count_nonzero(nearness[feet] == nearness[feet[0]]) // 2]


class _Runs(NamedTuple):
    """The stretches of obstacle along each row, with each piece's together."""

    y: NDArray[np.intp]
    left: NDArray[np.intp]
    right: NDArray[np.intp]
    """Exclusive."""
    firsts: NDArray[np.intp]
    """The index of each piece's first run."""


def _runs_of(band: UInt8Array, top: int, pieces: NDArray[np.int32], count: int) -> _Runs:
    """``band`` is the frame's rows from ``top`` on. There are far fewer runs than pixels."""
    framed = cv2.copyMakeBorder(band, 0, 0, 1, 1, cv2.BORDER_CONSTANT, value=(0,))
    flat = framed.ravel()
    y, x = np.divmod(np.flatnonzero(flat[1:] != flat[:-1]), framed.shape[1])
    y, left, right = y[::2], x[::2], x[1::2]  # the changes are by turns a start and an end
    owners = pieces[y, left]
    order = owners.argsort(kind="stable")
    firsts = np.searchsorted(owners[order], np.arange(1, count))
    return _Runs(y[order] + top, left[order], right[order], firsts)


def _boxes(runs: _Runs) -> list[tuple[int, int, int, int]]:
    starts = (np.minimum.reduceat(side, runs.firsts) for side in (runs.left, runs.y))
    ends = (np.maximum.reduceat(side, runs.firsts) for side in (runs.right, runs.y + 1))
    return list(map(tuple, np.column_stack([*starts, *ends]).tolist()))


def _confidences(
    runs: _Runs, probability: NDArray[np.float32], size: tuple[int, ...]
) -> list[float]:
    """The highest probability under each piece. ``size`` is the frame's."""
    rows, columns = probability.shape
    row_start = runs.y * rows // size[0] * columns
    first = row_start + runs.left * columns // size[1]
    last = row_start + (runs.right - 1) * columns // size[1]
    # reduceat also goes through the gap after each span, which this order keeps short.
    by_place = first.argsort(kind="stable")
    spans = np.column_stack([first, last + 1])[by_place].ravel()
    of_run = np.empty(len(first))
    of_run[by_place] = np.maximum.reduceat(np.append(probability, 0), spans)[::2]
    return np.maximum.reduceat(of_run, runs.firsts).round(3).tolist()


def _placed(piece: Obstacle, view: View, bearing: float, dip: float, cut_off: bool) -> Obstacle:
    ranges, position = ranges_at(view, float(dip), cut_off), None
    bearing = view.from_bow(bearing)
    if best := ranges["range"]:
        ahead, port = view.camera.position
        position = (
            round(ahead + best * math.cos(bearing), 2),
            round(port + best * math.sin(bearing), 2),
        )
    return replace(piece, bearing=round(bearing, 4), position=position, **ranges)


def ranges_at(view: View, dip: float, cut_off: bool) -> dict[str, Any]:
    """An ``Obstacle``'s three. ``cut_off`` says that the true waterline is nearer, and unseen."""

    def distance(dip: float) -> float:
        return view.camera.height / math.tan(min(dip, math.pi / 2)) if dip > 0 else math.inf

    # Above the horizon the attitude is wrong, and all that is left to say is "far".
    least = 0 if cut_off else distance(max(0, dip) + view.slack)
    most = distance(dip - view.slack)
    return {
        "range": round(distance(dip), 2) if most <= WIDEST_BOUNDS * least else None,
        "range_min": round(least, 2),
        "range_max": round(most, 2) if most < math.inf else None,
    }

"""The pieces of obstacle in a mask, and where each meets the water."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from usvs_ext.media.pictures import Pixels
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
    """The network's highest chance of obstacle within it."""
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
    obstacle: Pixels,
    sky: Pixels,
    unknown: Pixels | None,
    chance: NDArray[np.float32] | None,
    view: View | None,
) -> list[Obstacle]:
    """Largest first. The masks are 1 where the thing is, and ``chance`` may have any size."""
    _, top, _, rows = cv2.boundingRect(obstacle)
    if not rows:
        return []
    (height, width), band = obstacle.shape, obstacle[top : top + rows]
    count, pieces = cv2.connectedComponents(band, connectivity=8)
    found = _measured(band, np.asarray(pieces, np.int32), count, (top, height), chance)

    standing, below = band.copy(), np.s_[top + 1 : top + rows + 1]
    standing[: height - top - 1] &= 1 - (obstacle[below] | sky[below])
    y, x = np.divmod(np.flatnonzero(standing.view(bool)), width)
    owners, y = pieces[y, x], y + top
    bearings, nearness = view.angles(np.column_stack([x, y + 0.5])) if view else (x, y)
    order = np.lexsort((x, -nearness, owners))
    starts = np.searchsorted(owners[order], np.arange(1, count + 1)).tolist()
    for i, (start, end) in enumerate(pairwise(starts)):
        if start == end:
            continue
        feet = order[start:end]
        foot = feet[np.count_nonzero(nearness[feet] == nearness[feet[0]]) // 2]
        found[i] = replace(found[i], waterline=(int(x[foot]), int(y[foot])))
        if view:
            cut = y[foot] == height - 1 or (unknown is not None and unknown[y[foot] + 1, x[foot]])
            found[i] = _placed(found[i], view, bearings[foot], nearness[foot], bool(cut))
    return sorted(found, key=lambda piece: -piece.area)


def _measured(
    band: Pixels,
    pieces: NDArray[np.int32],
    count: int,
    place: tuple[int, int],
    chance: NDArray[np.float32] | None,
) -> list[Obstacle]:
    """Boxes, areas and confidences, from runs of pixels. ``place`` is the band's top, and H."""
    width = band.shape[1]
    framed = cv2.copyMakeBorder(band, 0, 0, 1, 1, cv2.BORDER_CONSTANT, value=(0,)).ravel()
    y, x = np.divmod(np.flatnonzero(framed[1:] != framed[:-1]), width + 2)
    owners = pieces[y[::2], x[::2]]
    order = owners.argsort(kind="stable")
    starts = np.searchsorted(owners[order], np.arange(1, count))
    y, left, right = y[::2][order] + place[0], x[::2][order], x[1::2][order]
    lowest, highest = np.minimum.reduceat, np.maximum.reduceat
    corners = (
        lowest(left, starts),
        lowest(y, starts),
        highest(right, starts),
        highest(y + 1, starts),
    )
    areas, confidences = np.add.reduceat(right - left, starts).tolist(), [None] * len(starts)
    if chance is not None:
        row = y * chance.shape[0] // place[1] * chance.shape[1]
        first, last = (row + at * chance.shape[1] // width for at in (left, right - 1))
        by_place = first.argsort(kind="stable")  # so that the gaps between runs stay short
        spans, best = np.column_stack([first, last + 1])[by_place].ravel(), np.empty(len(first))
        best[by_place] = highest(np.append(chance, 0), spans)[::2]
        confidences = highest(best, starts).round(3).tolist()
    boxes = map(tuple, np.column_stack(corners).tolist())
    return list(map(Obstacle, boxes, areas, confidences))


def _placed(piece: Obstacle, view: View, bearing: float, dip: float, cut_off: bool) -> Obstacle:
    ranges, position = ranges_at(view, float(dip), cut_off), None
    bearing = math.remainder(bearing + math.radians(view.camera.yaw), math.tau)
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

"""Free range by bearing, in the terms of a ROS LaserScan.

Each beam is followed outwards over the mask, which shows where the view of it starts and ends.
Samples could step over a buoy, so every pixel that borders the water also limits its own beam.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from usvs_ext.media.pictures import Pixels
from usvs_ext.navigation.camera import View
from usvs_ext.navigation.lens import Points

INCREMENT = math.radians(0.5)
WIDEST = math.radians(85)
STEPS = 128
BLIND_FACTOR, BLIND_HEIGHTS = 3, 8
"""A beam is unknown if its view starts beyond both so many times ``range_min`` and the height."""


@dataclass(frozen=True, eq=False)
class Scan:
    """Beam ``i`` is at the bearing ``angle_min + i * angle_increment``."""

    angle_min: float
    angle_max: float
    angle_increment: float
    range_min: float
    range_max: float
    ranges: Points
    """The least distance that the water is free to: inf if past ``range_max``, NaN if unknown."""
    seen_from: Points
    """The furthest that each beam's view may start. Nothing is known of the water before it."""

    def to_dict(self) -> dict[str, Any]:
        """For JSON, which has neither value: null for NaN, and ``range_max`` for inf."""
        return vars(self) | {
            name: [None if math.isnan(x) else min(x, self.range_max) for x in values.tolist()]
            for name, values in (("ranges", self.ranges), ("seen_from", self.seen_from))
        }


@dataclass(frozen=True)
class _Beams:
    first: int
    """The first bearing, in increments."""
    dips: Points
    """Of the samples along each beam, from near to far."""
    cells: NDArray[np.intp]
    """Each sample's index in the flat frame, and -1 outside it."""


@lru_cache(4)
def _beams(view: View) -> _Beams:
    height, width = view.lens.size
    grid = np.meshgrid(np.linspace(0, width - 1, 17), np.linspace(0, height - 1, 17))
    bearings, dips = view.angles(np.stack(grid, -1).reshape(-1, 2))
    first, last = (
        int(np.clip(x, -WIDEST, WIDEST) / INCREMENT) for x in (bearings.min(), bearings.max())
    )
    dips = np.linspace(max(dips.max(), view.slack), view.slack, STEPS)
    fan = np.meshgrid(np.arange(first, last + 1) * INCREMENT, dips, indexing="ij")
    x, y = np.rint(view.pixels(fan[0].ravel(), fan[1].ravel())).T
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    return _Beams(
        first, dips, np.where(inside, y * width + x, -1).astype(np.intp).reshape(-1, STEPS)
    )


def scan_water(view: View, water: Pixels, unknown: Pixels) -> Scan:
    """``water`` is 1 on navigable water, and ``unknown`` on the hull or an unusable frame."""
    beams, slack = _beams(view), view.slack
    seen = (beams.cells >= 0) & (unknown.take(beams.cells) == 0)
    start = seen.argmax(1)
    stops = (np.arange(STEPS) >= start[:, None]) & ~(seen & (water.take(beams.cells) > 0))
    stop = np.where(stops.any(1), stops.argmax(1), STEPS)
    nearest = beams.dips[start]
    limit = np.where(stop < STEPS, beams.dips[np.maximum(stop - 1, start)], -np.inf)

    # The pixels that border the water give a finer place for a stop that they account for.
    border = cv2.findNonZero(
        cv2.morphologyEx(water, cv2.MORPH_DILATE, np.ones((3, 3), np.uint8)) - water
    )
    points = np.asarray([] if border is None else border, int).reshape(-1, 2)
    is_unknown = unknown[points[:, 1], points[:, 0]] > 0
    fine = np.full(len(start), -np.inf)
    for side in (-0.5, 0.5):
        bearings, dips = view.angles(points + np.array([side, 0.5]))
        beam = (np.rint(bearings / INCREMENT).astype(int) - beams.first).clip(0, len(start) - 1)
        # The hull's edge is where a beam starts, unless it comes again further out.
        ahead = ~is_unknown | (dips < beams.dips[np.minimum(start + 2, STEPS - 1)][beam])
        np.maximum.at(fine, beam[ahead], dips[ahead])
    accounted = (stop > start) & (fine >= beams.dips[np.minimum(stop, STEPS - 1)])
    limit = np.where(accounted, fine, np.maximum(limit, fine))

    range_max = _centimetres(view.distance(2 * slack))
    ranges = np.where(limit > slack, _centimetres(view.distance(limit + slack)), np.inf)
    starts = np.where(seen.any(1), _centimetres(view.distance(nearest)), np.inf)
    range_min = min(starts.min(), ranges.min(), _centimetres(view.distance(beams.dips[0] + slack)))
    blind = starts > min(
        range_max, max(BLIND_FACTOR * range_min, BLIND_HEIGHTS * view.camera.height)
    )
    seen_from = np.ceil(view.distance(nearest - slack) * 100) / 100
    ranges[blind] = seen_from[blind] = np.nan
    angle_min, angle_max = beams.first * INCREMENT, (beams.first + len(start) - 1) * INCREMENT
    return Scan(
        angle_min, angle_max, INCREMENT, float(range_min), float(range_max), ranges, seen_from
    )


def _centimetres(metres: Points) -> Points:
    return np.floor(metres * 100) / 100

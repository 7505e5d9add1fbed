"""The water that the boat can reach. All masks here are uint8, 1 where the thing is."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from usvs_ext.media.pictures import UInt8Array

Rows = NDArray[np.int32]
LEAST_CONTACT = 0.05
"""Water that meets the hull's top in fewer of the columns may lie far behind a mast or a rail."""
THICKEST_RAIL = 0.04
"""A part of the hull that is thinner than this share of the frame's height is looked past."""


class Regions(NamedTuple):
    """A frame as a beam meets it. What is in none of them is open water."""

    blocked: UInt8Array
    """Obstacles and sky."""
    hull: UInt8Array | None
    blind: UInt8Array | None


def with_rails(water: UInt8Array, hull: UInt8Array) -> UInt8Array:
    """The water, running on behind each rail that has it just above and just below."""
    rows, joined = _rows_round(hull), water.copy()
    joined[rows] |= _across_rails(water[rows], hull[rows], len(hull))
    return joined


def regions_of(
    water: UInt8Array, obstacle: UInt8Array, unknown: UInt8Array, hull: UInt8Array | None
) -> Regions:
    """``water`` runs on behind rails. An obstacle behind one may reach its near side."""
    blocked = water | unknown
    blocked ^= 1
    blind = unknown.view(bool) if hull is None else unknown > hull
    if hull is not None:
        rows, height, hull = _rows_round(hull), len(hull), hull.copy()
        water, near = water[rows], hull[rows]
        rails = _across_rails(water | obstacle[rows], near, height) | water & near
        blocked[rows] = blocked[rows] & ~near | rails & ~water
        hull[rows] = near & ~rails
    return Regions(blocked, hull, blind.view(np.uint8) if blind.any() else None)


def _rows_round(hull: UInt8Array) -> slice:
    """The hull's, and one more to each side. Most of a frame needs no work."""
    rows = np.flatnonzero(hull.view(bool).any(1))
    return slice(max(0, rows[0] - 1), rows[-1] + 2) if len(rows) else slice(0, 1)


def _across_rails(region: UInt8Array, hull: UInt8Array, frame_height: int) -> UInt8Array:
    """The thin parts of the hull that have the region just above and just below them."""
    reach = math.ceil(THICKEST_RAIL * frame_height / 2)
    column = np.ones((2 * reach + 1, 1), np.uint8)
    # The margin keeps what lies along the frame's edge from being taken for a rail.
    framed = cv2.copyMakeBorder(region, reach, reach, 0, 0, cv2.BORDER_CONSTANT, value=(0,))
    closed = np.asarray(cv2.morphologyEx(framed, cv2.MORPH_CLOSE, column), np.uint8)
    return closed[reach:-reach] & hull


def top_of_run(mask: UInt8Array, feet: Rows) -> Rows:
    """For each column, the top row of the ones that run unbroken up from its row in ``feet``.

    It is the mask's height where that row has a zero.
    """
    height, width = mask.shape
    above, x = np.divmod(np.flatnonzero(mask[:-1] < mask[1:]), width)  # each run's upper end
    is_over_foot, tops = above < feet[x], np.zeros(width, np.intp)
    np.maximum.at(tops, x[is_over_foot], above[is_over_foot] + 1)
    return np.where((feet >= 0) & (mask[feet, np.arange(width)] > 0), tops, height).astype(np.int32)


def first_rows(size: tuple[int, ...], hull: UInt8Array | None) -> Rows:
    """For each column, the row where the view starts: the last, or that over the hull, or -1."""
    last = np.full(size[1], size[0] - 1, np.int32)
    return last if hull is None else top_of_run(hull, last) - 1


def navigable_water(water: UInt8Array, starts: Rows) -> UInt8Array:
    """The pieces of water that touch the frame's bottom or lie along the hull, at ``starts``."""
    height, width = water.shape
    rows, columns, filled = np.maximum(starts, 0), np.arange(width), water.copy()
    while (left := np.flatnonzero(filled[rows, columns] == 1)).size:
        seed = int(left[0]), int(rows[left[0]])
        cv2.floodFill(filled, None, seed, (2,))
        contact = rows[left][filled[rows[left], left] == 2]
        if len(contact) < LEAST_CONTACT * width and contact.max() < height - 1:
            cv2.floodFill(filled, None, seed, (0,))
    return (filled == 2).view(np.uint8)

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


def across_rails(region: UInt8Array, hull: UInt8Array) -> UInt8Array:
    """The thin parts of the hull that have the region just above and just below them."""
    left, top, width, height = cv2.boundingRect(hull)
    reach, found = math.ceil(THICKEST_RAIL * len(hull) / 2), np.zeros_like(hull)
    box = np.s_[max(0, top - 1) : top + height + 1, left : left + width]
    if width:
        column = np.ones((2 * reach + 1, 1), np.uint8)
        # The margin keeps what lies along the frame's edge from being taken for a rail.
        framed = cv2.copyMakeBorder(
            region[box], reach, reach, 0, 0, cv2.BORDER_CONSTANT, value=(0,)
        )
        closed = np.asarray(cv2.morphologyEx(framed, cv2.MORPH_CLOSE, column), np.uint8)
        found[box] = closed[reach:-reach] & hull[box]
    return found


def regions_of(
    water: UInt8Array, obstacle: UInt8Array, unknown: UInt8Array, hull: UInt8Array | None
) -> Regions:
    """``water`` runs on behind rails. An obstacle behind one may reach its near side."""
    blocked = 1 - (water | unknown)
    if hull is None:
        return Regions(blocked, None, unknown if unknown.any() else None)
    rails = across_rails(water | obstacle, hull) | water & hull
    blind = unknown & ~hull
    return Regions(blocked & ~hull | rails & ~water, hull & ~rails, blind if blind.any() else None)


def _top_of_run(mask: UInt8Array) -> Rows:
    """For each column, the top row of the ones that run unbroken from the bottom."""
    gaps = np.asarray(cv2.reduceArgMin(mask, 0, lastIndex=True), np.int32).ravel()
    return np.where(mask[gaps, np.arange(mask.shape[1])], 0, gaps + 1).astype(np.int32)


def water_edge(water: UInt8Array, hull: UInt8Array | None) -> Rows:
    """For each column, the top row of the water that runs unbroken from the bottom or the hull."""
    height = len(water)
    if hull is None:
        return _top_of_run(water)
    start = _top_of_run(hull)
    edge = _top_of_run(water | (np.arange(height)[:, None] >= start))
    return np.where(edge < start, edge, height).astype(np.int32)


def navigable_water(water: UInt8Array, hull: UInt8Array | None) -> UInt8Array:
    """The pieces of water that touch the frame's bottom, or lie along the hull."""
    height, width = water.shape
    rows = np.full(width, height - 1) if hull is None else np.maximum(_top_of_run(hull) - 1, 0)
    columns, filled = np.arange(width), water.copy()
    while (left := np.flatnonzero(filled[rows, columns] == 1)).size:
        seed = int(left[0]), int(rows[left[0]])
        cv2.floodFill(filled, None, seed, (2,))
        contact = rows[left][filled[rows[left], left] == 2]
        if len(contact) < LEAST_CONTACT * width and contact.max() < height - 1:
            cv2.floodFill(filled, None, seed, (0,))
    return (filled == 2).view(np.uint8)

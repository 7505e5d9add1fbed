"""The outlines of regions of a mask, as (x, y) pixels."""

import cv2
import numpy as np

from usvs_ext.media.pictures import UInt8Array
from usvs_ext.navigation.lens import Points

LONGEST_SIDE = 16
"""In pixels. A side that is straight in the picture is, up to this long, straight on the water."""


def border_pixels(region: UInt8Array) -> Points:
    """Every pixel of the region that touches something else, or the frame's edge."""
    contours, _ = cv2.findContours(region, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    return np.concatenate([np.zeros((0, 1, 2)), *contours], dtype=float)[:, 0]


def sides_of(region: UInt8Array) -> tuple[Points, Points]:
    """Where each short side starts and ends. The region is on its left, as the picture shows it.

    The stairs that pixels make of a slanting edge are smoothed away.
    """
    contours, _ = cv2.findContours(region, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    rings = [cv2.approxPolyDP(contour, 0.9, closed=True)[:, 0] for contour in contours]
    corners = np.concatenate([np.zeros((0, 2)), *rings])
    spans = np.concatenate([np.zeros((0, 2)), *(np.roll(ring, -1, 0) for ring in rings)]) - corners
    parts = 1 + (np.abs(spans).max(1, initial=0) // LONGEST_SIDE).astype(int)
    side, part = runs(parts)
    steps = spans[side] / parts[side, None]
    return corners[side] + steps * part[:, None], corners[side] + steps * (part[:, None] + 1)


def runs(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For runs of these lengths laid end to end, each item's run and its place in that run."""
    run = np.repeat(np.arange(len(lengths)), lengths)
    return run, np.arange(len(run)) - (np.cumsum(lengths) - lengths)[run]

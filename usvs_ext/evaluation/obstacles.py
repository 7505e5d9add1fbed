"""Counting obstacles, which pixel scores hide: a missed buoy costs mIoU next to nothing.

All masks here are uint8, 1 where the thing is.
"""

import math
from collections import Counter

import cv2
import numpy as np

from usvs_ext.media.pictures import UInt8Array

BASE_AREA = 256 * 256
SMALL_AREAS = 4, 200
SURROUND, WATER_MARGIN = 3, 5
"""In pixels, at ``BASE_AREA``."""
FOUND_SHARE = 0.25


def grow(mask: UInt8Array, reach: int) -> UInt8Array:
    """Dilate by a square. Rows that are far from anything cost nothing."""
    grown, rows = np.zeros_like(mask), np.flatnonzero(mask.max(1))
    if len(rows):
        band = np.s_[max(0, rows[0] - reach) : rows[-1] + reach + 1]
        cv2.dilate(mask[band], np.ones((2 * reach + 1,) * 2, np.uint8), grown[band])
    return grown


def open_water(water: UInt8Array, margin: int) -> UInt8Array:
    """The water that is over ``margin`` pixels from anything else."""
    return 1 - grow(1 - water, margin)


def count_blobs(mask: UInt8Array) -> int:
    left, top, width, height = cv2.boundingRect(mask)
    box = mask[top : top + height, left : left + width]
    return cv2.connectedComponents(box, connectivity=8)[0] - 1 if width else 0


class SmallObstacles:
    """Those afloat in a true mask. The sizes are for 256×256, and scale with the frame."""

    def __init__(self, obstacle: UInt8Array, water: UInt8Array, ignored: UInt8Array) -> None:
        scale = obstacle.size / BASE_AREA
        reach, margin = (max(1, round(n * math.sqrt(scale))) for n in (SURROUND, WATER_MARGIN))
        self._open_water, self._pieces = open_water(water, margin), []
        _, first, _, rows = cv2.boundingRect(obstacle)
        self._band = band = np.s_[max(0, first - reach) : first + rows + reach]
        water, ignored = water[band], ignored[band]
        _, pieces, stats, _ = cv2.connectedComponentsWithStats(obstacle[band], connectivity=8)
        for index, (left, top, width, height, area) in enumerate(stats.tolist()):
            if index == 0 or not SMALL_AREAS[0] * scale <= area <= SMALL_AREAS[1] * scale:
                continue
            down = np.s_[max(0, top - reach) : top + height + reach]
            box = down, np.s_[max(0, left - reach) : left + width + reach]
            piece = pieces[box] == index
            surround = (grow(piece.view(np.uint8), reach) > 0) & ~piece & (ignored[box] == 0)
            if 2 * water[box][surround].sum() > surround.sum():
                self._pieces.append((box, piece))

    def count(self, predicted: UInt8Array) -> Counter[str]:
        """How many are ``small`` and how many ``found``, and the ``false_blobs`` in open water."""
        shares = [predicted[self._band][box][piece].mean() for box, piece in self._pieces]
        return Counter(
            small=len(shares),
            found=sum(bool(share >= FOUND_SHARE) for share in shares),
            false_blobs=count_blobs(predicted & self._open_water),
        )

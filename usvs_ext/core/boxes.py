"""The geometry of upright boxes."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

Boxes = NDArray[np.float64]
"""(N, 4): left, top, right and bottom in pixels, the last two exclusive."""


def window_of(box: Sequence[float]) -> tuple[slice, slice]:
    """Every pixel that a box touches."""
    left, top, right, bottom = box
    return np.s_[int(top) : math.ceil(bottom), int(left) : math.ceil(right)]


def clipped(boxes: Boxes, size: Sequence[int]) -> Boxes:
    """The parts inside a frame of this (height, width), less the boxes that have none."""
    boxes = boxes.clip(0, (size[1], size[0]) * 2)
    return boxes[(boxes[:, 2:] > boxes[:, :2]).all(1)]


def areas(boxes: Boxes) -> NDArray[np.float64]:
    return (boxes[:, 2:] - boxes[:, :2]).prod(1)


def intersections(first: Boxes, second: Boxes) -> NDArray[np.float64]:
    """The area that each of the first shares with each of the second."""
    starts = np.maximum(first[:, None, :2], second[:, :2])
    ends = np.minimum(first[:, None, 2:], second[:, 2:])
    return (ends - starts).clip(0).prod(2)


def pieces_of(region: NDArray[np.bool_]) -> tuple[NDArray[np.int32], Boxes, NDArray[np.int32]]:
    """The 8-connected pieces' labels, counted from 1, and each one's box and number of pixels."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(region.view(np.uint8), connectivity=8)
    corners, sides, sizes = np.split(np.asarray(stats, np.int32)[1:], [2, 4], axis=1)
    boxes = np.hstack([corners, corners + sides]).astype(np.float64)
    return np.asarray(labels, np.int32), boxes, sizes[:, 0]

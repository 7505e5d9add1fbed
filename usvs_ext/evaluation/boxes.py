"""Scoring a mask against boxes, which say where obstacles are and nothing of the rest."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from usvs_ext.core.boxes import Boxes, window_of
from usvs_ext.core.model_info import ClassInfo
from usvs_ext.evaluation.obstacles import FOUND_SHARE, grow
from usvs_ext.media.masks import with_role
from usvs_ext.media.pictures import UInt8Array


def coverage(boxes: Boxes, obstacle: UInt8Array) -> NDArray[np.float64]:
    """The share of each box's lower half, where its waterline is, that is obstacle."""
    feet = ((left, (top + bottom) / 2, right, bottom) for left, top, right, bottom in boxes)
    return np.array([obstacle[window_of(foot)].mean() for foot in feet], float)


def count_boxes(boxes: Boxes, obstacle: UInt8Array, water: UInt8Array) -> Counter[str]:
    """One frame's ``total`` of boxes, those ``found``, and its ``false`` pieces."""
    found = int((coverage(boxes, obstacle) >= FOUND_SHARE).sum())
    return Counter(found=found, total=len(boxes), false=_false_pieces(boxes, obstacle, water))


class BoxScores:
    """Counts that frames add to."""

    def __init__(self, classes: Sequence[ClassInfo]) -> None:
        self.classes, self.counts = classes, Counter[str]()

    def add(self, boxes: Boxes, predicted: UInt8Array) -> int:
        """Count a frame. Returns its boxes missed."""
        obstacle, water = (
            with_role(predicted, self.classes, role) for role in ("obstacle", "water")
        )
        counts = count_boxes(boxes, obstacle, water)
        self.counts.update(counts)
        return counts["total"] - counts["found"]

    def to_dict(self) -> dict[str, Any]:
        boxes = {"found": self.counts["found"], "total": self.counts["total"]}
        return {"boxes": boxes, "false_pieces": self.counts["false"]}


def _false_pieces(boxes: Boxes, obstacle: UInt8Array, water: UInt8Array) -> int:
    """Those that have only water round them, and touch neither a box nor the frame's edge."""
    excused = grow(1 - (obstacle | water), 1)
    excused[[0, -1]] = excused[:, [0, -1]] = 1
    for box in boxes:
        excused[window_of(box)] = 1
    _, top, _, rows = cv2.boundingRect(obstacle)
    band = np.s_[top : top + max(1, rows)]
    count, labels = cv2.connectedComponents(obstacle[band], connectivity=8)
    is_excused = np.zeros(count, bool)
    is_excused[labels[(excused[band] & obstacle[band]).view(bool)]] = True
    return int(np.count_nonzero(~is_excused[1:]))

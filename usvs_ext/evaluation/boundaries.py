"""How well the lines between classes are placed, which IoU hardly feels."""

import math
from collections import Counter

import cv2
import numpy as np

from usvs_ext.core.model_info import UNKNOWN
from usvs_ext.evaluation.obstacles import BASE_AREA, grow
from usvs_ext.media.pictures import UInt8Array

TOLERANCE = 2
"""Pixels at 256×256. It scales with the frame."""


def _edges(mask: UInt8Array) -> UInt8Array:
    edges = np.zeros(mask.shape, bool)
    edges[1:] = mask[1:] != mask[:-1]
    edges[:, 1:] |= mask[:, 1:] != mask[:, :-1]
    return edges.view(np.uint8)


class Boundaries:
    """A true mask's. An ignored band between two classes is one; any other ignored rim is not."""

    def __init__(self, truth: UInt8Array) -> None:
        reach = self._reach = max(1, round(TOLERANCE * math.sqrt(truth.size / BASE_AREA)))
        known = (truth != UNKNOWN).view(np.uint8)
        lowest = cv2.erode(truth, np.ones((2 * reach + 1,) * 2, np.uint8))
        self._true = _edges(truth) & (grow(truth * known, reach) > lowest)
        self._near = grow(self._true, reach)
        self._counted = known | self._near

    def count(self, predicted: UInt8Array) -> Counter[str]:
        """The ``true_edge`` and ``drawn_edge`` pixels, and how many of each are near the other."""
        drawn = _edges(predicted) & self._counted
        parts = {
            "true_edge": self._true,
            "true_edge_met": self._true & grow(drawn, self._reach),
            "drawn_edge": drawn,
            "drawn_edge_met": drawn & self._near,
        }
        return Counter({name: int(np.count_nonzero(part)) for name, part in parts.items()})


def boundary_f(counts: Counter[str]) -> float:
    """In percent, and NaN if the truth has no boundary."""
    if not counts["true_edge"]:
        return math.nan
    precision, recall = (
        counts[f"{side}_edge_met"] / max(1, counts[f"{side}_edge"]) for side in ("drawn", "true")
    )
    return 200 * precision * recall / (precision + recall or 1)

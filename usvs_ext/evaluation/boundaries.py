"""How well the lines between classes are placed, which IoU hardly feels."""

import math
from collections import Counter

import cv2
import numpy as np

from usvs_ext.evaluation.obstacles import BASE_AREA, grow
from usvs_ext.media.pictures import Pixels
from usvs_ext.model_info import UNKNOWN

TOLERANCE = 2
"""Pixels at 256×256. It scales with the frame."""


def _edges(mask: Pixels) -> Pixels:
    edges = np.zeros(mask.shape, bool)
    edges[1:] = mask[1:] != mask[:-1]
    edges[:, 1:] |= mask[:, 1:] != mask[:, :-1]
    return edges.view(np.uint8)


def count_boundaries(truth: Pixels, predicted: Pixels) -> Counter[str]:
    """One frame's ``true_edge`` and ``drawn_edge`` pixels, and how many of each are near the other.

    An ignored band between two classes is a boundary; the rim of any other ignored area is not.
    """
    reach = max(1, round(TOLERANCE * math.sqrt(truth.size / BASE_AREA)))
    known = (truth != UNKNOWN).view(np.uint8)
    lowest = cv2.erode(truth, np.ones((2 * reach + 1,) * 2, np.uint8))
    true = _edges(truth) & (grow(truth * known, reach) > lowest)
    near_true = grow(true, reach)
    drawn = _edges(predicted) & (known | near_true)
    parts = {
        "true_edge": true,
        "true_edge_met": true & grow(drawn, reach),
        "drawn_edge": drawn,
        "drawn_edge_met": drawn & near_true,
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

"""LaRS (Žust, Perš and Kristan, 2023): dynamic obstacles by their panoptic masks."""

from collections import Counter

import numpy as np

from usvs_ext.evaluation.obstacles import count_blobs, grow, open_water
from usvs_ext.evaluation.percentages import percent, rounded
from usvs_ext.evaluation.protocols.case import Counts, Summary, detection_scores
from usvs_ext.media.pictures import UInt8Array

STATIC, DYNAMIC = 1, (11, 12, 13, 14, 15, 16, 17, 19)
"""Categories, in a panoptic mask's red channel."""
FOUND_SHARE = 0.7
WATER_MARGIN, OBSTACLE_REACH, EDGE_REACH = 10, 3, 5
"""In pixels."""


def count(
    panoptic: UInt8Array, water: UInt8Array, claimed: UInt8Array, right: UInt8Array
) -> Counts:
    """Each is 1 on true ``water``, where obstacle is ``claimed``, or where a class is ``right``."""
    static = (panoptic[..., 0] == STATIC).view(np.uint8)
    dynamic = np.isin(panoptic[..., 0], DYNAMIC)
    counts = Counter(fp=count_blobs(claimed & open_water(water, WATER_MARGIN)))

    instances = panoptic.astype(np.int32) @ [1, 1 << 8, 1 << 16]
    claimed_afloat = claimed & (1 - static)
    for instance in np.unique(instances[dynamic]):
        piece = (instances == instance).view(np.uint8)
        covered = np.count_nonzero(claimed_afloat & grow(piece, OBSTACLE_REACH))
        counts["tp" if covered > FOUND_SHARE * np.count_nonzero(piece) else "fn"] += 1

    edge = grow(static, EDGE_REACH) & grow(water, EDGE_REACH) & (static | water)
    edge &= 1 - grow(dynamic.view(np.uint8), OBSTACLE_REACH)
    counts["edge_pixels"] = int(np.count_nonzero(edge))
    counts["edge_right"] = int(np.count_nonzero(edge & right))
    return counts


def summary(counts: Counts, miou: float) -> Summary:
    scores = detection_scores(counts)
    f1 = scores["f1"]
    return scores | {
        "water_edge_accuracy": percent(counts["edge_right"], counts["edge_pixels"]),
        "q": None if f1 is None else rounded(miou * f1 / 100),
    }

"""From the teacher's coarse probabilities to model-labelled masks.

The teacher's obstacles spill a patch or so past their edges. So only the cores of its regions are
believed, and a watershed finds the edges between them.
"""

from pathlib import Path

import cv2
import numpy as np
from sources import OBSTACLE, SKY, WATER
from teacher import Teacher

from usvs_ext.core.model_info import UNKNOWN
from usvs_ext.data.synthetic.noise import Field
from usvs_ext.media.pictures import UInt8Array, read_picture

SURE, DOUBTED = 0.8, 0.25
"""A core needs the first chance. The second is where doubt of an obstacle starts."""
SKY_DETAIL, SPECK = 2, 500
"""In levels of 255, and in pixels."""
SPILL = {OBSTACLE: 16, WATER: 5, SKY: 5}
"""How far inside its region a core starts, in pixels, unless the region is too thin for that."""
LEAST_COAST = 0.004
"""The share of an open sea that must be surely obstacle, before we believe there is one."""


def label(teacher: Teacher, path: Path) -> UInt8Array:
    """A photo's mask, at its own size."""
    picture, kind = read_picture(path), path.parent.name
    coarse = teacher.probabilities(path)
    is_empty = kind == "open-sea" and (coarse[OBSTACLE] > SURE).mean() < LEAST_COAST
    if is_empty or kind == "dry":
        coarse[OBSTACLE if is_empty else WATER] = 0
        coarse /= coarse.sum(0) + 1e-9
    probabilities = np.stack([cv2.resize(plane, picture.shape[1::-1]) for plane in coarse])
    mask = _flood(picture, probabilities)
    if not is_empty:  # an unlabelled horizon would leave room for a false shore
        mask[_doubtful(picture, mask, probabilities)] = UNKNOWN
    return mask


def _doubtful(picture: UInt8Array, mask: UInt8Array, probabilities: Field) -> np.ndarray:
    """Water that may hide a buoy, obstacles that may be plain sky, and specks of either."""
    water, obstacle = mask == WATER, mask == OBSTACLE
    detail = cv2.blur(cv2.absdiff(picture, cv2.blur(picture, (3, 3))).max(2), (5, 5))
    by_sky = cv2.dilate((mask == SKY).view(np.uint8), np.ones((3 * SPILL[OBSTACLE],) * 2)) > 0
    doubtful = water & (probabilities[OBSTACLE] > DOUBTED)
    doubtful |= obstacle & ((probabilities[OBSTACLE] < DOUBTED) | by_sky & (detail <= SKY_DETAIL))
    for region in (water & ~doubtful, obstacle & ~doubtful):
        _, pieces, stats, _ = cv2.connectedComponentsWithStats(region.view(np.uint8))
        doubtful |= region & (stats[:, cv2.CC_STAT_AREA] < SPECK)[pieces]
    return doubtful


def _flood(picture: UInt8Array, probabilities: Field) -> UInt8Array:
    markers = np.zeros(picture.shape[:2], np.int32)
    for own, spill in SPILL.items():
        depth = cv2.distanceTransform((probabilities[own] > SURE).view(np.uint8), cv2.DIST_L2, 3)
        deepest_near = cv2.dilate(depth, np.ones((4 * spill + 1,) * 2))
        markers[depth > np.minimum(spill, 0.8 * deepest_near)] = own + 1
    # OpenCV leaves -1 round the frame and between regions, where a neighbour's label will do.
    flooded = cv2.watershed(cv2.GaussianBlur(picture, (3, 3), 0), markers).astype(np.float32)
    filled = np.where(flooded > 0, flooded, cv2.dilate(flooded, np.ones((3, 3))))
    return np.where(filled > 0, filled - 1, UNKNOWN).astype(np.uint8)

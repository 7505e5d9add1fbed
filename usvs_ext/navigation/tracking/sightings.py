"""The things afloat in one frame: separate pieces, and what stands out from a shore."""

from collections.abc import Sequence

import cv2
import numpy as np

from usvs_ext.media.pictures import UInt8Array
from usvs_ext.navigation.lens import Points
from usvs_ext.navigation.obstacles import Obstacle
from usvs_ext.navigation.water import Rows

WIDEST = 0.4
"""Of the frame's width. A wider piece is a shore."""
LEAST_AREA = 4 / (384 * 512)
WIDEST_BUMP, LEAST_DROP, LEAST_BUMP = 0.25, 0.012, 0.006
"""In shares of the frame: how wide a thing that touches a shore may be, how far below the shore's
waterline it must reach, and how wide it must be."""
MOST = 100
"""Only the largest are followed. The rest still end their beams."""


def things_afloat(pieces: Sequence[Obstacle], obstacle: UInt8Array, edge: Rows) -> Points:
    """Their (N, 4) boxes, as left, top, right and bottom. ``pieces`` come largest first."""
    standing = [p for p in pieces if p.waterline and p.area >= LEAST_AREA * obstacle.size]
    widest = WIDEST * obstacle.shape[1]
    apart = [p.box for p in standing if p.box[2] - p.box[0] <= widest][:MOST]
    bumps = _bumps(obstacle, edge, apart) if len(apart) < len(standing) else []
    return np.array(apart + bumps, float).reshape(-1, 4)


def _bumps(obstacle: UInt8Array, edge: Rows, apart: Sequence[tuple[int, ...]]) -> list[tuple]:
    """Where the water's edge comes nearer for a short way, and not for a separate piece."""
    height, width = obstacle.shape
    columns, is_shore = np.arange(width), edge < height
    for left, _, right, bottom in apart:
        is_shore[left:right] &= edge[left:right] > bottom
    if not is_shore.any():
        return []
    line = np.interp(columns, columns[is_shore], edge[is_shore]).astype(np.float32)
    reach = round(WIDEST_BUMP * width / 2)
    padded, window = np.pad(line, 2 * reach, "edge")[None], np.ones((1, 2 * reach + 1), np.uint8)
    shore = cv2.morphologyEx(padded, cv2.MORPH_OPEN, window)[0, 2 * reach :][:width]
    least_drop = max(2, LEAST_DROP * height)
    stands_out = (line - shore > least_drop / 2) & (obstacle[edge - 1, columns] > 0) & is_shore
    runs = np.flatnonzero(np.diff(stands_out, prepend=False, append=False)).reshape(-1, 2)
    return [
        (left, shore[left:right].min(), right, line[left:right].max())
        for left, right in runs.tolist()
        if right - left >= LEAST_BUMP * width and (line - shore)[left:right].max() > least_drop
    ]

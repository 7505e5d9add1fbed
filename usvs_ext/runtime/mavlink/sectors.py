"""A scan as OBSTACLE_DISTANCE's sectors, which are in centimetres and run clockwise from the bow.

ArduPilot takes an unknown sector for a clear one, so what should be seen and can't is blocked.
"""

from typing import NamedTuple

import numpy as np

from usvs_ext.core.model_info import BUNDLED_SIZE
from usvs_ext.inference.result import Result
from usvs_ext.navigation.camera import Camera
from usvs_ext.navigation.lens import Lens
from usvs_ext.navigation.scan import Scan

COUNT, DEGREES = 72, 5
LEAST, UNKNOWN = 20, 65_535
"""ArduPilot skips a distance that is under the least that a message states."""


class Sectors(NamedTuple):
    distances: list[int]
    most: int
    """One more than this is clear."""


def sectors_of(scan: Scan) -> Sectors:
    """A sector has its nearest obstacle or blind part. It is clear only if all its beams are."""
    most = int(np.clip(100 * scan.range_max, LEAST + 1, UNKNOWN - 2))
    is_hit = scan.blind | [why == "obstacle" for why in scan.ended_by]
    is_hit |= np.isnan(scan.ranges).all()  # as when the camera points over all the water in range
    hits = (100 * np.nan_to_num(scan.ranges, nan=0, posinf=0)).clip(LEAST, most).astype(int)
    sector = np.rint(-np.degrees(scan.bearings) / DEGREES).astype(int) % COUNT
    distances = np.full(COUNT, UNKNOWN)
    distances[sector] = most + 1
    distances[sector[~np.isinf(scan.ranges)]] = UNKNOWN
    np.minimum.at(distances, sector[is_hit], hits[is_hit])
    return Sectors(distances.tolist(), most)


def all_blocked(camera: Camera) -> Sectors:
    """Every sector that the camera faces, at the least range."""
    size = camera.calibration.size if isinstance(camera.calibration, Lens) else BUNDLED_SIZE
    scan = Result.unusable(np.zeros((*size, 3), np.uint8), (), "no view", camera).scan
    assert scan
    return sectors_of(scan)

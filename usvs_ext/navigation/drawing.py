"""The geometry drawn over a frame, so that it can be checked by eye."""

import math

import cv2
import numpy as np

from usvs_ext.media.pictures import UInt8Array
from usvs_ext.navigation.camera import View
from usvs_ext.navigation.lens import Points
from usvs_ext.navigation.scan import Scan

RINGS = (2, 5, 10, 20, 50, 100, 200, 500)
"""In metres. Those within the scan's range are drawn."""
WHITE, RED, YELLOW, GREEN = (255, 255, 255), (255, 40, 40), (255, 230, 0), (40, 255, 90)
ENDINGS = {"obstacle": RED, "view": YELLOW, "range": GREEN}
AROUND = np.radians(np.arange(-100, 101, 2.0))


def draw_geometry(
    picture: UInt8Array, view: View, scan: Scan, contradicted: bool, line: int
) -> None:
    """The horizon, range rings, and a dot where each beam ends. ``line`` is a width in pixels."""
    _draw_ring(picture, view, math.inf, RED if contradicted else WHITE, 2 * line)
    for metres in RINGS:
        if metres <= scan.range_max and len(
            points := _draw_ring(picture, view, metres, WHITE, line)
        ):
            x, y = points[len(points) // 2]
            font = cv2.FONT_HERSHEY_SIMPLEX
            cv2.putText(picture, f"{metres} m", (x, y - 2 * line), font, 0.35 * line, WHITE, line)
    bearings = scan.bearings - math.radians(view.camera.yaw)
    ranges = scan.ranges.clip(max=scan.range_max)
    ranges = np.where(ranges > 0, ranges, scan.seen_from)  # too close: at the start of the view
    for ending, color in ENDINGS.items():
        which = np.array([why == ending for why in scan.ended_by])
        for point in _on_water(view, bearings[which], ranges[which]).tolist():
            cv2.circle(picture, point, line + 1, color, cv2.FILLED)


def _draw_ring(
    picture: UInt8Array, view: View, metres: float, color: tuple[int, int, int], line: int
) -> np.ndarray:
    """Returns its points that are in the frame, or near it."""
    points = _on_water(view, AROUND, np.full(len(AROUND), metres))
    breaks = np.flatnonzero(
        np.abs(np.diff(points, axis=0)).max(1, initial=0) > max(picture.shape) / 4
    )
    if len(points):
        cv2.polylines(picture, np.split(points, breaks + 1), False, color, line, cv2.LINE_AA)
    return points


def _on_water(view: View, bearings: Points, ranges: Points) -> np.ndarray:
    if not len(bearings):
        return np.zeros((0, 2), np.int32)
    pixels = view.pixels(bearings, np.arctan2(view.camera.height, ranges))
    extent = np.array(view.lens.size[::-1])
    return np.rint(pixels[(np.abs(pixels / extent - 0.5) < 0.6).all(1)]).astype(np.int32)

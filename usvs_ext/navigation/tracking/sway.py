"""How the camera has turned between two frames."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from usvs_ext.media.pictures import UInt8Array
from usvs_ext.navigation.camera import View
from usvs_ext.navigation.lens import Points
from usvs_ext.navigation.tracking.boxes import Sway
from usvs_ext.navigation.water import Rows

SMALL_WIDTH, LANDMARKS, ABOVE_WATER = 256, 16, 4
"""The far shore is followed in a picture this wide, at so many points, so many pixels up."""
LEAST_AGREEING, AGREEMENT = 7, 1.0
"""So many landmarks, across half of the frame, must have moved alike to so many of its pixels."""
LEAST_TEXTURE = 2e-3


@dataclass(frozen=True)
class Moment:
    """What is kept of a frame, to compare the next with."""

    image: UInt8Array
    edge: Rows
    unseen: UInt8Array
    """1 on the hull and where the network can't see."""
    view: View | None
    heading: float | None
    """The boat's, in radians to port, if it was measured."""

    @cached_property
    def grey(self) -> UInt8Array:
        step = max(1, self.image.shape[1] // (2 * SMALL_WIDTH))
        green = self.image[::step, ::step, 1]
        size = SMALL_WIDTH, max(1, round(SMALL_WIDTH * green.shape[0] / green.shape[1]))
        return np.asarray(cv2.resize(green, size, interpolation=cv2.INTER_AREA), np.uint8)


def sway_between(last: Moment, now: Moment) -> tuple[float, Sway]:
    """The boat's turn to port in radians, and what has become of the last frame's pixels.

    The turn is measured, or else taken from the far shore, or else taken as none.
    """
    old, new = last.view, now.view
    if old is None or new is None:
        before, after = _landmarks(last, now)
        shift = _agreed(after - before, before, now.image.shape[1] / SMALL_WIDTH)
        return 0, lambda pixels: pixels + shift
    mount_turn = math.radians(new.camera.yaw - old.camera.yaw)
    if last.heading is not None and now.heading is not None:
        turn = math.remainder(now.heading - last.heading, math.tau)
    else:
        before, after = _landmarks(last, now)
        turns = old.angles(before)[0] - new.angles(after)[0] - mount_turn
        pixel = now.image.shape[1] / SMALL_WIDTH / new.lens.focal[0]
        turn = float(_agreed(turns[:, None], before, pixel)[0])

    def moved(pixels: Points) -> Points:
        bearings, dips = old.angles(pixels)
        return new.pixels(bearings - turn - mount_turn, dips)

    return turn, moved


def _landmarks(last: Moment, now: Moment) -> tuple[Points, Points]:
    """Points just beyond the water in the last frame, and where they are in this one."""
    width = len(last.edge)
    scale, x = width / SMALL_WIDTH, ((np.arange(LANDMARKS) + 0.5) * width / LANDMARKS).astype(int)
    x = x[last.edge[x] < len(last.image)]
    before = np.column_stack([x / scale, last.edge[x] / scale - ABOVE_WATER]).astype(np.float32)
    if len(before) < LEAST_AGREEING:
        return np.zeros((0, 2)), np.zeros((0, 2))
    after, found, _ = cv2.calcOpticalFlowPyrLK(  # type: ignore[call-overload]
        last.grey,
        now.grey,
        before,
        None,
        winSize=(11, 7),
        maxLevel=2,
        minEigThreshold=LEAST_TEXTURE,
    )
    kept = found.ravel() > 0
    return before[kept].astype(float) * scale, after.reshape(-1, 2)[kept].astype(float) * scale


def _agreed(moves: Points, places: Points, pixel: float) -> Points:
    """The (N, K) moves' common part, or zeros. One passing boat must not pass for a turn."""
    if len(moves) >= LEAST_AGREEING:
        middle = np.sort(moves, axis=0)[len(moves) // 2]
        agree = np.abs(moves - middle).max(1) < AGREEMENT * pixel
        spread = np.ptp(places[agree, 0]) if agree.sum() >= LEAST_AGREEING else 0
        if spread > places[-1, 0] / 2:
            return middle
    return np.zeros(moves.shape[1])

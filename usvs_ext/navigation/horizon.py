"""What a picture says of the camera's attitude.

Water is never above the horizon, so its far edge bounds the tilt. Where that edge is a straight,
sharp line against the sky, it is the horizon itself. A shore is not: it may be at any distance.
"""

import math
from dataclasses import dataclass

import numpy as np

from usvs_ext.media.pictures import UInt8Array
from usvs_ext.navigation.camera import MASK_ROWS, OPTICAL_TO_BODY
from usvs_ext.navigation.lens import Lens, Points
from usvs_ext.navigation.water import Rows

COLUMNS = 64
"""How many are looked at."""
STRAYS = 2
"""Of those, how many may show water where there is none."""
EDGE_ROWS = 3
"""How far a mask may put the water's far edge from the true one, of ``MASK_ROWS``."""
LEAST_SHARE, LEAST_SPAN, LEAST_STRAIGHT = 0.4, 0.5, 0.8
"""A horizon shows in the first share of the columns, across the second of the frame's width, and
holds the third of the points where water meets sky."""
LEAST_STEP = 8
"""In levels of 255. Water that fades into fog does so nearer than the horizon."""
TRIMMED = 0.75


@dataclass(frozen=True, eq=False)
class Horizon:
    """Angles are degrees, with the signs of a ``Camera``'s."""

    pitch: float | None
    roll: float | None
    """The attitude that the horizon gives. None if the picture shows none for sure."""
    far_edge: Points
    """Rays to the water's far edge, as (3, N): ahead, to port and up, in the camera's own axes."""
    margin: float
    """How far off the mask may put that edge."""

    def rise(self, pitch: float, roll: float) -> float:
        """How far the water would reach above the horizon at this attitude. None does, in truth."""
        return math.degrees(math.asin(_highest(_upwards(pitch, roll) @ self.far_edge)))

    def allows(self, pitch: float, roll: float) -> bool:
        """Whether an attitude is inside the bound."""
        return self.rise(pitch, roll) <= self.margin

    def least_pitch(self, roll: float = 0) -> float:
        """At this roll, the pitch that would put the furthest water on the horizon."""
        height = _upwards(0, roll) @ self.far_edge
        return math.degrees(_highest(np.arctan2(height, self.far_edge[0].clip(0))))

    def angle_from(self, pitch: float, roll: float) -> float | None:
        """Between an attitude and the horizon's own."""
        if self.pitch is None or self.roll is None:
            return None
        cosine = _upwards(pitch, roll) @ _upwards(self.pitch, self.roll)
        return math.degrees(math.acos(min(1, float(cosine))))


def find_horizon(
    lens: Lens, image: UInt8Array, sky: UInt8Array, water_edge: Rows
) -> Horizon | None:
    """``sky`` is 1 on it. None if there is too little water to say anything."""
    height, width = sky.shape
    x = ((np.arange(COLUMNS) + 0.5) * (width / COLUMNS)).astype(int)
    x = x[water_edge[x] < height]
    if len(x) <= 2 * STRAYS:
        return None
    y, rows = water_edge[x], EDGE_ROWS * max(1, height / MASK_ROWS)
    rays = OPTICAL_TO_BODY @ lens.rays(np.column_stack([x, y - 0.5])).T
    rays /= np.sqrt((rays * rays).sum(0))
    margin = rows / lens.focal[1]
    bound = Horizon(None, None, rays, math.degrees(margin))

    under_sky = np.flatnonzero((y > 0) & (sky[y - 1, x] > 0))
    if len(under_sky) < LEAST_SHARE * COLUMNS:
        return bound
    up = _level_through(rays[:, under_sky])
    on_it = under_sky[np.abs(up @ rays[:, under_sky]) < margin]
    if (
        len(on_it) < max(LEAST_SHARE * COLUMNS, LEAST_STRAIGHT * len(under_sky))
        or x[on_it[-1]] - x[on_it[0]] < LEAST_SPAN * width
        or _highest(up @ rays) > margin
        or _step_across(image, x[on_it], y[on_it], round(rows)) < LEAST_STEP
    ):
        return bound
    pitch, roll = math.asin(-up[0]), math.atan2(up[1], up[2])
    return Horizon(math.degrees(pitch), math.degrees(roll), rays, bound.margin)


def _upwards(pitch: float, roll: float) -> Points:
    """The vertical, in the camera's own axes."""
    pitch, roll = math.radians(pitch), math.radians(roll)
    flat = math.cos(pitch)
    return np.array([-math.sin(pitch), flat * math.sin(roll), flat * math.cos(roll)])


def _highest(values: Points) -> float:
    return float(np.sort(values)[-1 - STRAYS])


def _level_through(rays: Points) -> Points:
    """The upward normal of the plane that best holds most of the rays."""
    kept = rays
    for _ in range(3):
        up = np.linalg.eigh(kept @ kept.T)[1][:, 0]
        kept = rays[:, np.abs(up @ rays).argsort()[: round(TRIMMED * rays.shape[1])]]
    return up if up[2] > 0 else -up


def _step_across(image: UInt8Array, x: np.ndarray, y: np.ndarray, rows: int) -> float:
    """The median change of colour from just above these points to just below."""
    above, below = image[(y + np.array([[-rows], [rows]])).clip(0, len(image) - 1), x].astype(int)
    return float(np.sort(np.abs(above - below).max(1))[len(x) // 2])

"""A camera's optics: between pixels and rays, whose axes are x right, y down and z ahead."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from usvs_ext.core.errors import InputError
from usvs_ext.media.pictures import same_shape

Points = NDArray[np.float64]
UNTIL_SETTLED = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 60, 1e-4)


@dataclass(frozen=True)
class Lens:
    """Focal lengths and centre as (x, y) in pixels, for frames of ``size``, (height, width)."""

    focal: tuple[float, float]
    centre: tuple[float, float]
    size: tuple[int, int]
    distortion: tuple[float, ...] = (0, 0, 0, 0)
    fisheye: bool = False

    @classmethod
    def pinhole(cls, degrees_across: float, height: int, width: int) -> "Lens":
        """An ideal lens with square pixels."""
        focal = width / 2 / math.tan(math.radians(degrees_across) / 2)
        return cls((focal, focal), ((width - 1) / 2, (height - 1) / 2), (height, width))

    def at(self, height: int, width: int) -> "Lens":
        """The same lens for frames scaled to this size."""
        if not same_shape(self.size, (height, width)):
            made_for = "{1}x{0}".format(*self.size)
            raise InputError(f"the calibration is for {made_for} frames, not {width}x{height}")
        if self.size == (height, width):
            return self
        scale = np.divide((width, height), self.size[::-1])
        focal, centre = scale * self.focal, scale * np.add(self.centre, 0.5) - 0.5
        return replace(self, focal=tuple(focal), centre=tuple(centre), size=(height, width))

    def rays(self, pixels: Points) -> Points:
        """(N, 2) pixels as (N, 3) rays, of any length. A fisheye's may point backwards."""
        rays = np.ones((3, len(pixels)))  # NumPy is several times as fast along its long side
        rays[0], rays[1] = ((pixels[:, i] - self.centre[i]) / self.focal[i] for i in (0, 1))
        if self.fisheye:
            radius = np.hypot(rays[0], rays[1]).clip(1e-12)
            angles, radii = _fisheye_curve(self.distortion)
            angle = np.interp(radius, radii, angles)
            rays[:2], rays[2] = rays[:2] * (np.sin(angle) / radius), np.cos(angle)
        elif any(self.distortion) and len(pixels):
            # OpenCV 5 dropped the first name, and gave its criteria to the second.
            undistort: Any = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
            given = pixels.reshape(-1, 1, 2).astype(np.float64), *self._arrays()
            rays[:2] = undistort(*given, R=None, P=None, criteria=UNTIL_SETTLED).reshape(-1, 2).T
        return rays.T

    def pixels(self, rays: Points) -> Points:
        """(N, 3) rays as (N, 2) pixels. A ray that the lens can't show gives NaN."""
        if self.fisheye:
            aside = np.hypot(*rays[:, :2].T).clip(1e-12)
            curve = _fisheye_curve(self.distortion)
            radius = np.interp(np.arctan2(aside, rays[:, 2]), *curve, right=np.nan)
            return rays[:, :2] * (radius / aside)[:, None] * self.focal + self.centre
        flat = rays[:, :2] / rays[:, 2:].clip(1e-9)
        found, shown = flat * self.focal + self.centre, rays[:, 2] > 0.05
        if any(self.distortion):
            still = np.zeros(3)
            projected = cv2.projectPoints(rays[:, None].copy(), still, still, *self._arrays())[0]
            found = np.reshape(projected, (-1, 2)).astype(float)
            # Outside the view a distortion's polynomial may fold back into the frame.
            shown &= np.abs(self.rays(found)[:, :2] - flat).max(1) < 0.02
        return np.where(shown[:, None], found, np.nan)

    def _arrays(self) -> tuple[Points, Points]:
        (fx, fy), (cx, cy) = self.focal, self.centre
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1.0]]), np.array(self.distortion, float)


@lru_cache(4)
def _fisheye_curve(distortion: tuple[float, ...]) -> tuple[Points, Points]:
    """Angles from the axis, and their radii in focal lengths, for as far as those grow.

    OpenCV's own functions for its model stop at 90°, and mirror what lies beyond.
    """
    angles = np.linspace(0, math.pi, 2048)
    radii = angles * np.polynomial.polynomial.polyval(angles**2, [1, *distortion])
    growing = np.logical_and.accumulate(np.diff(radii, prepend=-1) > 0)
    return angles[growing], radii[growing]

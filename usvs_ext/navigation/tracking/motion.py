"""A thing's velocity and closest approach, from the line that best fits its last few places.

One camera gives bearings far better than ranges, so each place is weighed along and across its
own bearing. An error of attitude doesn't average out: the fit is repeated with all dips off by it.
"""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from usvs_ext.navigation.camera import View
from usvs_ext.navigation.lens import Points

WINDOW_SECONDS, LEAST_SECONDS, SAMPLE_SECONDS = 6.0, 1.0, 0.095
STEADY_SECONDS = 0.4
"""A mask's errors last about this long, so samples that are closer say little more than one."""
SIGMAS = 2.0
STILL = 0.05
"""In metres a second. Anything slower is taken to stay where it is."""


@dataclass(frozen=True)
class Approach:
    """The nearest that a thing will come, in metres, if neither it nor the boat changes its way."""

    distance: float
    distance_min: float
    distance_max: float
    time: float
    """In seconds from now; 0 if it is drawing away."""


@dataclass(frozen=True)
class Motion:
    velocity: tuple[float, float]
    """Relative to the boat, in metres a second ahead and to port."""
    velocity_error: float
    closest_approach: Approach


class PositionHistory:
    """One thing's recent places, with bearings from a heading that the boat's turns don't move."""

    def __init__(self) -> None:
        self._samples = deque[tuple[float, ...]]()
        self._states: Points | None = None
        """Fits of place and velocity at the last sample: the best, and then the extremes."""

    def add(self, time: float, bearing: float, dip: float, view: View) -> None:
        """A place so near the horizon that its range has no upper bound ends the fit."""
        if dip <= 2 * view.slack:
            self._samples.clear()
            self._states = None
        elif not self._samples or time - self._samples[-1][0] >= SAMPLE_SECONDS:
            self._samples.append((time, bearing, dip, view.camera.height, view.slack))
            while time - self._samples[0][0] > WINDOW_SECONDS:
                self._samples.popleft()
            is_long = time - self._samples[0][0] >= LEAST_SECONDS and len(self._samples) > 2
            self._states = _fit(np.array(self._samples), view.mask_slack) if is_long else None

    def motion(self, time: float, heading: float) -> Motion | None:
        if self._states is None:
            return None
        velocities = self._states[:, 2:]
        places = self._states[:, :2] + velocities * (time - self._samples[-1][0])
        x, y = velocities[0].tolist()
        cos, sin = math.cos(heading), math.sin(heading)
        return Motion(
            (round(cos * x + sin * y, 2), round(cos * y - sin * x, 2)),
            round(float(np.hypot(*(velocities - velocities[0]).T).max()), 2),
            _closest_approach(places, velocities),
        )


def _closest_approach(places: Points, velocities: Points) -> Approach:
    """The first row of each is the best fit, and the others bound it."""
    speeds_squared = (velocities * velocities).sum(1)
    until = (-(places * velocities).sum(1) / speeds_squared.clip(STILL**2)).clip(0)
    until[speeds_squared <= STILL**2] = 0
    distances = np.hypot(*(places + velocities * until[:, None]).T)
    sides = places[:, 0] * velocities[:, 1] - places[:, 1] * velocities[:, 0]
    may_pass_either_side = np.ptp(np.sign(sides[until > 0])) if until.any() else False
    least = 0 if may_pass_either_side else distances.min()
    figures = distances[0], least, distances.max(), until[0]
    return Approach(*(round(float(figure), 1) for figure in figures))


def _fit(samples: Points, pixel: float) -> Points:
    """``pixel`` is the angle by which a mask may be off."""
    times, bearings, dips, heights, slacks = samples.T
    ranges = heights / np.tan(dips + slacks * np.array([[0], [1], [-1]]))
    cos, sin, ago = np.cos(bearings), np.sin(bearings), times - times[-1]
    along = np.column_stack([cos, sin, cos * ago, sin * ago])
    across = np.column_stack([-sin, cos, -sin * ago, cos * ago])
    range_error, side_error = pixel * heights / np.sin(dips) ** 2, pixel * ranges[0]
    design = np.vstack([along / range_error[:, None], across / side_error[:, None]])
    targets = np.hstack([ranges / range_error, np.zeros_like(ranges)])
    eigenvalues, axes = np.linalg.eigh(design.T @ design)
    fits = targets @ design @ (axes / eigenvalues) @ axes.T

    # A thing that swerves, or a mask that wavers, fits worse than a pixel's error would explain.
    chi_square = max(1, np.square(design @ fits[0] - targets[0]).mean())
    repeats = max(1, len(times) * STEADY_SECONDS / -ago[0])
    steps = (axes * SIGMAS * np.sqrt(chi_square * repeats / eigenvalues)).T
    extremes = fits[:, None] + np.vstack([steps, -steps])
    return np.vstack([fits[:1], extremes.reshape(-1, 4)])

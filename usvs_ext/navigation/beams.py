"""The scan's beams, and where the things in a picture lie along them.

A place along a beam is given as its dip below the horizon, so **the larger is the nearer**.
``NOWHERE`` is further than any.
"""

import math
from dataclasses import dataclass

import numpy as np

from usvs_ext.media.pictures import UInt8Array
from usvs_ext.navigation.camera import View
from usvs_ext.navigation.lens import Points
from usvs_ext.navigation.outline import border_pixels, runs

INCREMENT = math.radians(0.5)
WIDEST = math.radians(85)
NOWHERE = -np.inf


@dataclass(frozen=True)
class Beams:
    """Those from the bearing ``first * INCREMENT`` to port."""

    view: View
    first: int
    count: int

    @classmethod
    def across(cls, view: View, bearings: Points) -> "Beams":
        """As many as lie between the extremes of these bearings."""
        first, last = (
            int(max(-WIDEST, min(WIDEST, x)) / INCREMENT) for x in (bearings.min(), bearings.max())
        )
        return cls(view, first, last - first + 1)

    def nearest_of(self, region: UInt8Array) -> Points:
        """On each beam, the nearest that any pixel of the region may be, however small it is."""
        feet = border_pixels(region) + np.array([0, 0.5])
        return self.extreme(np.maximum, *self.view.angles_on_water(feet), NOWHERE)

    def extreme(self, choose: np.ufunc, bearings: Points, dips: Points, default: float) -> Points:
        """On each beam, the largest or the least dip of the points that may truly lie on it."""
        reach = self.view.bearing_slack(dips) + INCREMENT / 2
        point, beam = self._between(bearings - reach, bearings + reach)
        chosen = np.full(self.count, default)
        choose.at(chosen, beam, dips[point])
        return chosen

    def first_crossing(self, bearings: Points, dips: Points) -> Points:
        """On each beam, the nearest of these lines. Both arrays are (2, N), for their two ends."""
        line, beam = self._between(bearings.min(0), bearings.max(0))
        (start, end), (start_dip, end_dip) = bearings[:, line], dips[:, line]
        share = (self.bearings[beam] - start) / (end - start)
        nearest = np.full(self.count, NOWHERE)
        np.maximum.at(nearest, beam, start_dip + share * (end_dip - start_dip))
        return nearest

    @property
    def bearings(self) -> Points:
        return (self.first + np.arange(self.count, dtype=np.float64)) * INCREMENT

    def _between(self, lows: Points, highs: Points) -> tuple[np.ndarray, np.ndarray]:
        """Every pair of an interval and a beam that lies in it."""
        edges = np.ceil(np.array([lows, highs]) / INCREMENT) - self.first
        first, past = edges.clip(0, self.count).astype(int)
        interval, place = runs(past - first)
        return interval, first[interval] + place

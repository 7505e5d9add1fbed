"""Free range by bearing, in the terms of a ROS LaserScan.

A beam is free from where it comes into view to the nearest of three things: an obstacle, a part
that the network can't see, and where it leaves the view. Places are dips, as in ``beams``.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from usvs_ext.navigation.beams import INCREMENT, NOWHERE, Beams
from usvs_ext.navigation.camera import View
from usvs_ext.navigation.lens import Points
from usvs_ext.navigation.outline import sides_of
from usvs_ext.navigation.water import Regions

BLIND_FACTOR, BLIND_HEIGHTS = 3, 8
"""A beam is unknown if its view starts beyond both so many times ``range_min`` and the height."""
STRAIGHT_DOWN = math.pi / 2
TOO_CLOSE = 0.0

Ending = Literal["obstacle", "view", "range"]


@dataclass(frozen=True, eq=False)
class Scan:
    """Beam ``i`` is at the bearing ``angle_min + i * angle_increment``."""

    angle_min: float
    angle_max: float
    angle_increment: float
    range_min: float
    range_max: float
    ranges: Points
    """The least distance that the water is free to: inf if past ``range_max``, NaN if unknown,
    and 0 if an obstacle is too close to measure."""
    seen_from: Points
    """The furthest that each beam's view may start. Nothing is known of the water before it."""
    ended_by: list[Ending | None]
    blind: NDArray[np.bool_]
    """The beams that end or start where the network can't see, and not at the frame or the hull."""

    def to_dict(self) -> dict[str, Any]:
        """For JSON, which has neither value: null for NaN, and ``range_max`` for inf."""
        return {name: value for name, value in vars(self).items() if name != "blind"} | {
            name: [x if x == x else None for x in np.minimum(values, self.range_max).tolist()]
            for name, values in (("ranges", self.ranges), ("seen_from", self.seen_from))
        }

    def to_laser_scan(self) -> dict[str, Any]:
        """The fields of a ``sensor_msgs/LaserScan``, in which only obstacles have finite ranges.

        One that is too close is at ``range_min``: costmaps pass over REP-117's minus infinity.
        """
        hits = self.ranges.clip(self.range_min, math.nextafter(np.float32(self.range_max), 0))
        others = {"range": math.inf, "view": math.nan, None: math.nan}
        ranges = [
            others.get(why, hit) for why, hit in zip(self.ended_by, hits.tolist(), strict=True)
        ]
        names = "angle_min", "angle_max", "angle_increment", "range_min", "range_max"
        return {name: getattr(self, name) for name in names} | {"ranges": ranges}


def scan_water(view: View, regions: Regions) -> Scan:
    """The scan of a frame that is divided into these regions."""
    beams, start, leaves = _sight(view, regions)
    hit = beams.nearest_of(regions.blocked)
    fades = np.full_like(hit, NOWHERE) if regions.blind is None else beams.nearest_of(regions.blind)
    lost = np.maximum(fades, _within_slack(beams, np.maximum, leaves, NOWHERE))

    end = np.maximum(hit, lost)
    ends_in_range = end > view.slack
    ranges = np.where(ends_in_range, _at_least(view, end), np.inf)
    range_min = float(_at_least(view, start.clip(view.slack).max()))
    range_max = float(_at_least(view, view.slack))

    # What touches the start of a beam's view may reach back from there to the boat.
    at_start = start - 2 * view.mask_slack
    too_close = ends_in_range & (hit >= at_start)
    furthest_start = max(BLIND_FACTOR * range_min, BLIND_HEIGHTS * view.camera.height)
    unknown = (view.distance(start) > min(range_max, furthest_start)) | (
        lost >= at_start
    ) & ~too_close
    ranges[too_close] = TOO_CLOSE
    seen_from = _at_most(view, _within_slack(beams, np.minimum, start, STRAIGHT_DOWN))
    ranges[unknown] = seen_from[unknown] = np.nan

    endings = np.array([None, "range", "obstacle", "view"])
    why = np.where(ends_in_range, np.where(too_close | (hit >= lost), 2, 3), 1) * ~unknown
    angle_min, angle_max = (beams.bearings[[0, -1]] + math.radians(view.camera.yaw)).tolist()
    limits = angle_min, angle_max, INCREMENT, range_min, range_max
    return Scan(*limits, ranges, seen_from, endings[why].tolist(), ends_in_range & (fades >= end))


def _sight(view: View, regions: Regions) -> tuple[Beams, Points, Points]:
    """The beams, where each comes into view, and where it first leaves it again."""
    whole, hull = _sides_of_frame(view.lens.size), regions.hull
    sides = whole if hull is None else np.concatenate(sides_of(1 - hull))
    bearings, dips = (angles.reshape(2, -1) for angles in view.angles(sides))
    beams = Beams.across(view, bearings if hull is None else view.angles(whole)[0])
    # The view is on each side's left, so it lies beyond those that run to starboard.
    turn = bearings[1] - bearings[0]
    is_ahead = np.abs(turn) < math.pi
    start, leaves = (
        beams.first_crossing(bearings[:, which], dips[:, which])
        for which in (is_ahead & (turn < 0), is_ahead & (turn > 0))
    )
    sees_straight_down = leaves > start + view.mask_slack
    return beams, np.where(sees_straight_down, STRAIGHT_DOWN, start), leaves


@lru_cache(4)
def _sides_of_frame(size: tuple[int, int]) -> Points:
    return np.concatenate(sides_of(np.ones(size, np.uint8)))


def _within_slack(beams: Beams, choose: np.ufunc, dips: Points, default: float) -> Points:
    """Each beam's dip, or that of a neighbour which may truly be at its bearing."""
    on_water = dips > beams.view.slack
    return beams.extreme(choose, beams.bearings[on_water], dips[on_water], default)


def _at_least(view: View, dips: Points | float) -> Points:
    return np.floor(view.distance(dips + view.slack) * 100) / 100


def _at_most(view: View, dips: Points) -> Points:
    return np.ceil(view.distance(dips - view.slack) * 100) / 100

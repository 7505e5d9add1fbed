"""Free range by bearing, in the terms of a ROS LaserScan.

A beam is free from where it comes into view to the nearest of three things: an obstacle, a part
that the network can't see, and where it leaves the view. Places are dips, as in ``beams``.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from usvs_ext.navigation.beams import INCREMENT, NOWHERE, Beams
from usvs_ext.navigation.camera import View
from usvs_ext.navigation.lens import Points
from usvs_ext.navigation.outline import sides_of
from usvs_ext.navigation.water import Regions

BLIND_FACTOR, BLIND_HEIGHTS = 3, 8
"""A view starts too far out beyond both so many times ``range_min`` and the height."""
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

    @property
    def bearings(self) -> Points:
        """Of each beam, in radians from the bow."""
        return np.linspace(self.angle_min, self.angle_max, len(self.ranges))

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


class _Places(NamedTuple):
    """For each beam, as dips."""

    start: Points
    """Where it comes into view."""
    hit: Points
    """Its nearest obstacle."""
    fades: Points
    """Its nearest part that the network can't see."""
    leaves: Points
    """Where it first leaves the frame, or passes behind the hull."""

    @property
    def lost(self) -> Points:
        return np.maximum(self.fades, self.leaves)

    @property
    def end(self) -> Points:
        return np.maximum(self.hit, self.lost)


def scan_water(view: View, regions: Regions) -> Scan:
    """The scan of a frame that is divided into these regions."""
    beams, places = _find_places(view, regions)
    range_min = float(_at_least(view, places.start.clip(view.slack).max()))
    range_max = float(_at_least(view, view.slack))

    ends_in_range = places.end > view.slack
    is_hit = ends_in_range & (places.hit >= places.lost)
    touches_start = ends_in_range & _is_at_start(view, places, places.hit)
    starts_far = _starts_too_far_out(view, places, range_min, range_max)
    never_free = _is_at_start(view, places, places.lost) & ~touches_start
    unknown = never_free | (starts_far & ~is_hit)

    ranges = np.where(ends_in_range, _at_least(view, places.end), np.inf)
    ranges[touches_start & ~starts_far] = TOO_CLOSE  # or a far shore would stop the boat
    ended_by = np.full(len(ranges), "range", object)
    ended_by[ends_in_range] = "view"
    ended_by[is_hit | touches_start] = "obstacle"
    furthest_start = _within_slack(beams, np.minimum, places.start, STRAIGHT_DOWN)
    seen_from = _at_most(view, np.minimum(furthest_start, places.start))
    ranges[unknown], seen_from[unknown], ended_by[unknown] = np.nan, np.nan, None

    angle_min, angle_max = (beams.bearings[[0, -1]] + math.radians(view.camera.yaw)).tolist()
    return Scan(
        angle_min=angle_min,
        angle_max=angle_max,
        angle_increment=INCREMENT,
        range_min=range_min,
        range_max=range_max,
        ranges=ranges,
        seen_from=seen_from,
        ended_by=ended_by.tolist(),
        blind=ends_in_range & (places.fades >= places.end),
    )


def _find_places(view: View, regions: Regions) -> tuple[Beams, _Places]:
    beams, start, leaves = _sight(view, regions)
    hit = beams.nearest_of(regions.blocked)
    fades = np.full_like(hit, NOWHERE) if regions.blind is None else beams.nearest_of(regions.blind)
    return beams, _Places(start, hit, fades, _within_slack(beams, np.maximum, leaves, NOWHERE))


def _is_at_start(view: View, places: _Places, dips: Points) -> NDArray[np.bool_]:
    """What touches the start of a beam's view may reach back from there to the boat."""
    return dips >= places.start - 2 * view.mask_slack


def _starts_too_far_out(
    view: View, places: _Places, range_min: float, range_max: float
) -> NDArray[np.bool_]:
    furthest = max(BLIND_FACTOR * range_min, BLIND_HEIGHTS * view.camera.height)
    return view.distance(places.start) > min(range_max, furthest)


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

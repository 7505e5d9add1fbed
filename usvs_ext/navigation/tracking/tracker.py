"""The tracks of one video or camera, and what time adds to its scan."""

import math
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from usvs_ext.navigation.lens import Points
from usvs_ext.navigation.obstacles import is_cut_off, ranges_at
from usvs_ext.navigation.tracking.boxes import HOLD_SECONDS, BoxTracker, Tracklet
from usvs_ext.navigation.tracking.motion import Approach, PositionHistory
from usvs_ext.navigation.tracking.sway import Moment, sway_between

SMALL, NEAR = 0.0005, 10
"""A piece may wait to be confirmed only if its box is under this share of the frame, and it is
surely further than this many metres."""

Box = tuple[int, int, int, int]


@dataclass(frozen=True)
class Track:
    """A thing afloat. All from ``bearing`` on are of the middle of its waterline, with a camera."""

    id: int
    box: Box
    age: float
    """Seconds since it was first seen."""
    seen: bool
    """False while it is held where it should be, after it has dropped out."""
    bearing: float | None = None
    bearing_error: float | None = None
    range: float | None = None
    range_min: float | None = None
    range_max: float | None = None
    velocity: tuple[float, float] | None = None
    velocity_error: float | None = None
    closest_approach: Approach | None = None

    def to_dict(self) -> dict[str, Any]:
        approach = self.closest_approach
        return vars(self) | {"closest_approach": asdict(approach) if approach else None}


class Tracked(NamedTuple):
    tracks: list[Track]
    waiting: list[Box]
    """Small, far pieces that the scan leaves out until they are confirmed."""


class Tracker:
    """For frames of one size."""

    def __init__(self, size: tuple[int, ...]) -> None:
        self.size, self._boxes = size, BoxTracker(size[1])
        self._histories = WeakKeyDictionary[Tracklet, PositionHistory]()
        self._last: Moment | None = None
        self._heading = 0.0

    def step(self, boxes: Points, time: float, moment: Moment) -> Tracked:
        """Take a usable frame's things afloat."""
        sway = None
        if self._last and self._boxes.tracklets:
            turn, sway = sway_between(self._last, moment)
            self._heading += turn
        self._last = moment
        self._boxes.step(boxes, time, sway)

        tracklets = [t for t in self._boxes.tracklets if time - t.last_seen <= HOLD_SECONDS]
        own = np.array([t.box if t.found_as is None else boxes[t.found_as] for t in tracklets])
        own = np.rint(own.reshape(-1, 4).clip(0, self.size[1::-1] * 2)).astype(int)
        feet = np.column_stack([own[:, 0] + own[:, 2] - 1, 2 * own[:, 3] - 1]) / 2
        angles = np.column_stack(moment.view.angles(feet)) if moment.view else feet
        tracked = Tracked([], [])
        for tracklet, box, (bearing, dip) in zip(
            tracklets, own.tolist(), angles.tolist(), strict=True
        ):
            left, top, right, bottom = box = tuple(box)
            if right <= left or bottom <= top:  # it has left the frame
                continue
            place = self._place(tracklet, box, bearing, dip, time, moment) if moment.view else {}
            if tracklet.id is not None:
                age, seen = round(time - tracklet.born, 2), tracklet.found_as is not None
                tracked.tracks.append(Track(tracklet.id, box, age, seen, **place))
            elif tracklet.found_as is not None and not self._boxes.has_waited(tracklet.suspected):
                is_small = (right - left) * (bottom - top) < SMALL * math.prod(self.size)
                if is_small and place.get("range_min", 0) > NEAR:
                    tracked.waiting.append(box)
        return tracked

    def _place(
        self, tracklet: Tracklet, box: Box, bearing: float, dip: float, time: float, moment: Moment
    ) -> dict[str, Any]:
        view = moment.view
        assert view
        bearing = view.from_bow(bearing)
        is_cut_below = is_cut_off(moment.unseen, box[3], slice(box[0], box[2]))
        history = self._histories.setdefault(tracklet, PositionHistory())
        if is_cut_below or box[0] <= 0 or box[2] >= self.size[1]:  # its middle isn't known
            self._histories[tracklet] = history = PositionHistory()
        elif tracklet.found_as is not None:
            history.add(time, bearing + self._heading, dip, view)
        place: dict[str, Any] = ranges_at(view, dip, is_cut_below) | {"bearing": round(bearing, 4)}
        if tracklet.id is None:
            return place
        place["bearing_error"] = round(float(view.bearing_slack(np.array(max(0, dip)))), 4)
        motion = history.motion(time, self._heading)
        return place | (vars(motion) if motion else {})

"""What was seen in one frame."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from usvs_ext.core.model_info import UNKNOWN, ClassInfo
from usvs_ext.media.masks import with_role
from usvs_ext.media.pictures import UInt8Array
from usvs_ext.media.sheets import tint
from usvs_ext.navigation.attitude import Attitude, check_attitude
from usvs_ext.navigation.camera import Camera, View
from usvs_ext.navigation.drawing import draw_geometry
from usvs_ext.navigation.horizon import Horizon, find_horizon
from usvs_ext.navigation.obstacles import Obstacle, find_obstacles
from usvs_ext.navigation.scan import Scan, scan_water
from usvs_ext.navigation.tracking.sightings import things_afloat
from usvs_ext.navigation.tracking.sway import Moment
from usvs_ext.navigation.tracking.tracker import Track, Tracked, Tracker
from usvs_ext.navigation.water import (
    Rows,
    first_rows,
    navigable_water,
    regions_of,
    top_of_run,
    with_rails,
)

FORMAT_VERSION = 1
BOXED_SHARE = 0.01
"""An overlay draws a box round each obstacle that covers less of the frame than this."""


@dataclass(frozen=True, eq=False)
class Result:
    """A frame's mask and what follows from it, which is worked out when first asked for."""

    image: UInt8Array = field(repr=False)
    """The upright RGB frame."""
    mask: UInt8Array = field(repr=False)
    """(H, W) ids into ``classes``. It is 255, unknown, on the hull and where too little shows."""
    classes: Sequence[ClassInfo]
    problem: str | None = None
    """Why the frame is unusable, if it is."""
    scores: NDArray[np.float32] | None = field(default=None, repr=False)
    """The network's (K, h, w) logits."""
    hull: UInt8Array | None = field(default=None, repr=False)
    """1 where the hull mask hides the view."""
    camera: Camera | None = None
    """As it was given. ``attitude`` has the one that ranges rest on."""
    time: float | None = None
    """Of a video's or a camera's frame, as in its record."""
    _tracked: Tracked | None = field(default=None, repr=False)

    @classmethod
    def unusable(
        cls, image: UInt8Array, classes: Sequence[ClassInfo], problem: str, camera: Camera | None
    ) -> "Result":
        """A result in which nothing is known."""
        mask = np.full(image.shape[:2], UNKNOWN, np.uint8)
        return cls(image, mask, classes, problem, camera=camera)

    @property
    def status(self) -> str:
        """``"ok"``, or ``"unusable"``, in which case no obstacles does not mean clear water."""
        return "unusable" if self.problem else "ok"

    @cached_property
    def chances(self) -> NDArray[np.float32] | None:
        """The softmax of ``scores``."""
        if self.scores is None:
            return None
        odds = np.exp(self.scores - self.scores.max(0))
        return odds / odds.sum(0)

    @cached_property
    def obstacles(self) -> list[Obstacle]:
        """Every obstacle, however small, largest first."""
        ids = [c.role == "obstacle" for c in self.classes]
        probability = None if self.chances is None else self.chances[ids].sum(0)
        return find_obstacles(self._obstacle, self._sky, self._unseen, probability, self._view)

    @cached_property
    def navigable(self) -> NDArray[np.bool_]:
        """(H, W): the water that is connected to the boat."""
        return self._reach.view(bool) if self._boat is None else self._reach > self._boat

    @cached_property
    def water_edge(self) -> NDArray[np.int32]:
        """For each column, the top row of the water that runs unbroken from the boat.

        It is the frame's height where the first pixel past the boat is not navigable water.
        """
        return top_of_run(self._reach, self._first_rows)

    @cached_property
    def scan(self) -> Scan | None:
        """Free range by bearing, if there is a camera."""
        if self._view is None:
            return None
        regions = regions_of(self._water, self._obstacle, self._unknown, self._boat)
        for left, top, right, bottom in self._tracked.waiting if self._tracked else ():
            regions.blocked[top:bottom, left:right] = 0
        for left, top, right, bottom in (t.box for t in self.tracks or () if not t.seen):
            regions.blocked[top:bottom, left:right] = 1
        return scan_water(self._view, regions)

    @property
    def tracks(self) -> list[Track] | None:
        """The things afloat, for a frame of a video or a camera."""
        return self._tracked.tracks if self._tracked else None

    def in_sequence(
        self, tracker: Tracker, clock: float, heading: float | None, time: float | None
    ) -> "Result":
        """This result as the tracker's next frame: with a time, tracks, and a steadied scan.

        ``clock`` is that time on a clock that is never set. ``heading`` is in radians to port.
        """
        tracked = Tracked([], [])
        if not self.problem:
            boxes = things_afloat(self.obstacles, self._obstacle, self.water_edge)
            moment = Moment(self.image, self.water_edge, self._unseen, self._view, heading)
            tracked = tracker.step(boxes, clock, moment)
        later = copy.copy(self)  # which keeps what has been worked out
        vars(later).update(time=time, _tracked=tracked)
        vars(later).pop("scan", None)
        return later

    @cached_property
    def horizon(self) -> Horizon | None:
        """What the picture says of the attitude, if there is a camera and some water."""
        if self.camera is None:
            return None
        lens = self.camera.view(*self.mask.shape).lens
        return find_horizon(lens, self.image, self._sky, self.water_edge)

    @cached_property
    def attitude(self) -> Attitude | None:
        """The camera's, checked against the picture."""
        return check_attitude(self.camera, self.horizon) if self.camera else None

    def work_out(self) -> None:
        """Work out now all that a record holds, so that other threads have only to read it."""
        _ = self.obstacles, self.navigable, self.water_edge, self.attitude, self.scan

    def overlay(self, opacity: float = 0.4) -> UInt8Array:
        """The RGB frame tinted by class, with boxes round small obstacles, and any geometry."""
        picture = tint(self.image, self.mask, self.classes, opacity)
        line = max(1, round(max(self.mask.shape) / 700))
        for obstacle in self.obstacles:
            if obstacle.waterline and obstacle.area < BOXED_SHARE * self.mask.size:
                left, top, right, bottom = np.add(obstacle.box, np.multiply(line, [-3, -3, 2, 2]))
                cv2.rectangle(picture, (left, top), (right, bottom), (255, 40, 40), line)
        for track in self.tracks or ():
            place, font = (track.box[0], track.box[1] - 5 * line), cv2.FONT_HERSHEY_SIMPLEX
            cv2.putText(picture, str(track.id), place, font, 0.4 * line, (255, 255, 255), line)
        if self._view and self.scan and self.attitude and not self.problem:
            draw_geometry(picture, self._view, self.scan, bool(self.attitude.problem), line)
        if self.problem:
            font = cv2.FONT_HERSHEY_SIMPLEX
            cv2.putText(picture, "UNUSABLE", (8 * line, 28 * line), font, line, (255, 40, 40), line)
        return np.asarray(picture, np.uint8)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the pixels, ready for ``json.dumps``."""

        def share(where: NDArray[np.bool_]) -> float:
            return round(int(np.count_nonzero(where)) / where.size, 6)

        return {
            "format_version": FORMAT_VERSION,
            "status": self.status,
            "problem": self.problem,
            "height": self.mask.shape[0],
            "width": self.mask.shape[1],
            "shares": {c.name: share(self.mask == i) for i, c in enumerate(self.classes)},
            "navigable_share": share(self.navigable),
            "obstacles": [dict(vars(obstacle)) for obstacle in self.obstacles],
            "water_edge": self.water_edge.tolist(),
            "scan": self.scan and self.scan.to_dict(),
            "attitude": self.attitude and self.attitude.to_dict(),
            "tracks": self.tracks and [track.to_dict() for track in self.tracks],
        }

    @cached_property
    def _water(self) -> UInt8Array:
        """With the rails that have water on both sides."""
        water = with_role(self.mask, self.classes, "water")
        return water if self._boat is None else with_rails(water, self._boat)

    @cached_property
    def _reach(self) -> UInt8Array:
        return navigable_water(self._water, self._first_rows)

    @cached_property
    def _first_rows(self) -> Rows:
        return first_rows(self.mask.shape, self._boat)

    @cached_property
    def _obstacle(self) -> UInt8Array:
        return with_role(self.mask, self.classes, "obstacle")

    @cached_property
    def _sky(self) -> UInt8Array:
        return with_role(self.mask, self.classes, "sky")

    @cached_property
    def _unknown(self) -> UInt8Array:
        return (self.mask == UNKNOWN).view(np.uint8)

    @cached_property
    def _unseen(self) -> UInt8Array:
        return self._unknown if self._boat is None else self._unknown | self._boat

    @cached_property
    def _boat(self) -> UInt8Array | None:
        """The hull mask, and what the model itself takes for the boat."""
        if not any(c.role == "own vessel" for c in self.classes):
            return self.hull
        seen = with_role(self.mask, self.classes, "own vessel")
        return seen if self.hull is None else seen | self.hull

    @cached_property
    def _view(self) -> View | None:
        return self.attitude.camera.view(*self.mask.shape) if self.attitude else None

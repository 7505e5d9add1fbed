"""Giving boxes lasting ids, by where each was heading."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from usvs_ext.navigation.lens import Points

CONFIRM_SECONDS, HOLD_SECONDS, FORGET_SECONDS = 0.3, 1.0, 3.0
"""The longest that a new tracklet goes unconfirmed, that a lost one is still reported, and that it
may still be found again."""
LEAST_SEEN = 0.5
"""The share of its frames in which a tracklet must have been seen, to be reported."""
REACH, REACH_A_SECOND, REACH_WHEN_NEW = 0.008, 0.02, 0.02
"""Beyond its own size, how far from where it was expected a box may be, in frame widths."""
MOST_VOTERS = 20
GATE, RESIZING_COST, LOST_COST = 1.6, 0.35, 0.3
PLACE_SECONDS, SPEED_SECONDS, SIZE_SECONDS = 0.01, 0.2, 0.04
"""How long a tracklet takes to follow a change in each."""
FASTEST_PAN, PAN_AGREEMENT, LEAST_VOTES, PAN_KEPT = 0.1, 0.012, 1.5, 0.8
"""A pan is up to the first share of the frame's width, and boxes agree on it to the second. With
fewer votes than the third, the fourth is the share of the last pan that is taken to go on."""
RISE_LENIENCY, CHANGE_COST = 3, 0.25
"""How much further two boxes may differ in their rows, and the votes that a change of pan costs."""
PADDING = 2
"""Pixels added to a box's sides before sizes are compared, as a tiny one's are mostly noise."""

Sway = Callable[[Points], Points]
"""Where the camera's own turning has moved these (N, 2) pixels since the last frame."""


@dataclass(eq=False)
class Tracklet:
    """One thing's way through the frames. Its place is the middle of its waterline, in pixels."""

    x: float
    y: float
    width: float
    height: float
    born: float
    last_seen: float
    suspected: float
    """When it may first have been seen, if it is an earlier tracklet that jumped out of reach."""
    x_speed: float = 0
    y_speed: float = 0
    frames: int = 1
    sightings: int = 1
    id: int | None = None
    """Given when it is first reported."""
    found_as: int | None = None
    """Which of this frame's boxes it is."""

    @property
    def box(self) -> tuple[float, float, float, float]:
        return self.x - self.width / 2, self.y - self.height, self.x + self.width / 2, self.y

    def update(self, x: float, y: float, width: float, height: float, time: float) -> None:
        """Move towards a sighting. The first few count as much as all those before them."""
        gap, self.last_seen = max(time - self.last_seen, 1e-3), time
        self.sightings += 1
        place, speed, size = (
            max(gap / (gap + seconds), 1 / (self.sightings - 1 + start))
            for seconds, start in ((PLACE_SECONDS, 0), (SPEED_SECONDS, 2), (SIZE_SECONDS, 1))
        )
        self.x_speed += speed * place * (x - self.x) / gap
        self.y_speed += speed * place * (y - self.y) / gap
        self.x, self.y = self.x + place * (x - self.x), self.y + place * (y - self.y)
        self.width += size * (width - self.width)
        self.height += size * (height - self.height)


class BoxTracker:
    def __init__(self, frame_width: float) -> None:
        self.tracklets: list[Tracklet] = []
        self._width, self._ids = frame_width, itertools.count(1)
        self._time: float | None = None
        self._pan = 0.0
        self.period = np.inf
        """Between the last two frames."""

    def step(self, boxes: Points, time: float, sway: Sway | None = None) -> None:
        """Take the (N, 4) boxes of the frame at ``time``."""
        self.period = np.inf if self._time is None else time - self._time
        self._time = time
        self.tracklets = [tracklet for tracklet in self.tracklets if self._lives_on(tracklet, time)]
        self._advance(sway)
        left, top, right, bottom = boxes.T
        seen = np.column_stack([(left + right) / 2, bottom, right - left, bottom - top])
        self._follow_pan(seen, time)
        unclaimed = dict(enumerate(seen.tolist()))
        for tracklet, i in self._likely_pairs(seen, time):
            if tracklet.found_as is None and i in unclaimed:
                tracklet.found_as = i
                tracklet.update(*unclaimed.pop(i), time)  # type: ignore[call-arg]
        just_lost = [t for t in self._recent(time, 1) if t.found_as is None]
        for i, (x, y, width, height) in unclaimed.items():
            reach = height + REACH_WHEN_NEW * self._width
            suspected = min((t.suspected for t in just_lost if abs(t.y - y) < reach), default=time)
            self.tracklets.append(Tracklet(x, y, width, height, time, time, suspected, found_as=i))
        for tracklet in self.tracklets:
            is_due = (
                tracklet.found_as is not None
                and tracklet.sightings > 1
                and self.has_waited(tracklet.born)
            )
            if (
                tracklet.id is None
                and is_due
                and tracklet.sightings >= LEAST_SEEN * tracklet.frames
            ):
                tracklet.id = next(self._ids)

    def has_waited(self, since: float) -> bool:
        """Whether waiting for another frame would take it past ``CONFIRM_SECONDS``."""
        return (self._time or 0) - since + self.period > CONFIRM_SECONDS + 1e-6

    def _recent(self, time: float, frames: int) -> list[Tracklet]:
        """Those seen in this frame or in so many before it."""
        return [t for t in self.tracklets if time - t.last_seen < (frames + 0.5) * self.period]

    def _lives_on(self, tracklet: Tracklet, time: float) -> bool:
        longest = max(HOLD_SECONDS, self.period) if tracklet.id is None else FORGET_SECONDS
        return time - tracklet.last_seen <= longest

    def _advance(self, sway: Sway | None) -> None:
        places = [
            (t.x + t.x_speed * self.period, t.y + t.y_speed * self.period) for t in self.tracklets
        ]
        if sway and places:
            places = np.nan_to_num(sway(np.array(places)), nan=-10 * self._width).tolist()
        for tracklet, (x, y) in zip(self.tracklets, places, strict=True):
            tracklet.x, tracklet.y, tracklet.found_as = x, y, None
            tracklet.frames += 1

    def _follow_pan(self, seen: Points, time: float) -> None:
        """Move every tracklet by the sideways shift that most boxes share, which is a turn."""
        self._pan *= PAN_KEPT
        recent = [(t.x, t.y, t.width) for t in self._recent(time, 2)]
        if len(recent) >= LEAST_VOTES and len(seen) >= LEAST_VOTES:
            self._vote_on_pan(np.array(recent[:MOST_VOTERS]), seen[:MOST_VOTERS])
        for tracklet in self.tracklets:
            tracklet.x += self._pan

    def _vote_on_pan(self, expected: Points, seen: Points) -> None:
        """Each pair of a tracklet and a box votes for its shift, by how alike the two are."""
        x, y, width = expected.T[..., None]
        seen_x, seen_y, seen_width, _ = seen.T
        agreement = PAN_AGREEMENT * self._width
        resizing = np.log((seen_width + PADDING) / (width + PADDING))
        rise = (seen_y - y) / (RISE_LENIENCY * agreement)
        is_possible = np.abs(seen_x - x) < FASTEST_PAN * self._width
        shifts = (seen_x - x)[is_possible]
        likeness = np.exp(-(resizing**2 + rise**2)[is_possible])
        support = likeness * np.exp(-(((shifts - shifts[:, None]) / agreement) ** 2))
        votes = support.sum(1) - CHANGE_COST * np.abs(shifts - self._pan) / agreement
        if len(votes) and support[best := votes.argmax()].sum() >= LEAST_VOTES:
            self._pan = float(support[best] @ shifts / support[best].sum())

    def _likely_pairs(self, seen: Points, time: float) -> list[tuple[Tracklet, int]]:
        """The best first. A pair costs its distance, in units of how far the box could go."""
        if not (self.tracklets and len(seen)):
            return []
        rows = [
            (t.x, t.y, t.width, t.height, time - t.last_seen, t.id is None) for t in self.tracklets
        ]
        x, y, width, height, unseen, is_new = np.array(rows).T[..., None]
        seen_x, seen_y, seen_width, seen_height = seen.T
        reach = self._width * (REACH + REACH_A_SECOND * unseen + REACH_WHEN_NEW * is_new)
        distance = np.hypot(
            (seen_x - x) / (reach + (width + seen_width) / 4),
            (seen_y - y) / (reach + (height + seen_height) / 4),
        )
        ratios = (
            (seen_width + PADDING) / (width + PADDING),
            (seen_height + PADDING) / (height + PADDING),
        )
        cost = distance + RESIZING_COST * np.abs(np.log(ratios)).sum(0)
        tracklets, boxes = np.nonzero(cost < GATE)
        order = (cost + LOST_COST * (unseen.clip(max=1) + 2 * is_new))[tracklets, boxes].argsort()
        pairs = zip(tracklets[order].tolist(), boxes[order].tolist(), strict=True)
        return [(self.tracklets[tracklet], box) for tracklet, box in pairs]

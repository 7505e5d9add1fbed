"""The boat's attitude at a frame's time, from samples that are recorded or still coming."""

import bisect
import math
import threading
from collections import deque
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from usvs_ext.core.errors import InputError
from usvs_ext.core.frame import Tilt
from usvs_ext.navigation.attitude_files import read_samples

LONGEST_GAP = 0.5
"""In seconds. A small boat can rock a long way between samples that are further apart."""
LONGEST_LEAD, RECENT_SAMPLES = 0.1, 2000
"""How much newer than the last sample a live frame may be. Waiting for the next would delay it."""
SAME_TIME = 1e-6


class AttitudeLog:
    """``offset`` is the log's time at the video's first frame."""

    def __init__(self, samples: Iterable[tuple[float, Tilt]], name: object, offset: float) -> None:
        if not math.isfinite(offset):
            raise InputError(f"the attitude's offset must be a number of seconds, got {offset}")
        rows = np.fromiter((_row(*sample) for sample in samples), np.dtype((float, 4)))
        self._rows, self._offset = rows[np.isfinite(rows[:, :3]).all(1)], offset
        if len(self._rows) < 2 or (np.diff(self._rows[:, 0]) < 0).any():
            raise InputError(f"{name} needs two attitudes or more, with times that never go back")

    @classmethod
    def read(cls, path: Path, offset: float = 0, imu_topic: str | None = None) -> "AttitudeLog":
        return cls(read_samples(path, imu_topic), path, offset)

    def tilt_at(self, video_time: float) -> Tilt | str:
        """The attitude, or why it is not known."""
        time, first, last = video_time + self._offset, self._rows[0, 0], self._rows[-1, 0]
        if not first - SAME_TIME <= time <= last + SAME_TIME:
            span = f"{first:.2f} to {last:.2f} s"
            return f"the attitude log covers {span}, and not {time:.2f}: see --attitude-offset"
        return _between(self._rows, time)  # type: ignore[arg-type]


class RecentAttitude:
    """One thread adds samples, and another asks."""

    def __init__(self) -> None:
        self._rows = deque[Sequence[float]](maxlen=RECENT_SAMPLES)
        self._lock = threading.Lock()

    def add(self, time: float, tilt: Tilt) -> None:
        if not all(map(math.isfinite, (time, tilt.pitch, tilt.roll))):
            return
        with self._lock:
            while self._rows and self._rows[-1][0] >= time:  # its clock has been set back
                self._rows.pop()
            self._rows.append(_row(time, tilt))

    def has_begun(self) -> bool:
        with self._lock:
            return bool(self._rows)

    def tilt_at(self, time: float) -> Tilt | str:
        """The attitude, or why it is not known."""
        with self._lock:
            rows = self._rows
            if not rows or not rows[0][0] <= time <= rows[-1][0] + LONGEST_LEAD:
                return "no attitude has come for the frame's time"
            # The last two samples' line is carried on, for no longer than lies between them.
            furthest = 2 * rows[-1][0] - rows[-min(2, len(rows))][0]
            return _between(rows, min(time, furthest))


def _row(time: float, tilt: Tilt) -> tuple[float, ...]:
    heading = math.nan if tilt.heading is None or math.isinf(tilt.heading) else tilt.heading
    return time, tilt.pitch, tilt.roll, heading


def _between(rows: Sequence[Sequence[float]], time: float) -> Tilt | str:
    later = min(bisect.bisect(rows, time, key=lambda row: row[0]), len(rows) - 1)
    (start, *before), (end, *after) = rows[max(0, later - 1)], rows[later]
    if end - start > LONGEST_GAP and min(time - start, end - time) > SAME_TIME:
        return f"the attitude has no sample from {start:.2f} to {end:.2f} s"
    share = (time - start) / (end - start) if end > start else 0
    pitch, roll, heading = (
        float(old + share * ((new - old + 180) % 360 - 180))
        for old, new in zip(before, after, strict=True)
    )
    return Tilt(
        pitch,
        math.remainder(roll, 360),
        of_boat=True,
        heading=None if math.isnan(heading) else heading,
    )

"""Noticing a camera that sends one picture over and over, with new time stamps."""

import av
import numpy as np

from usvs_ext.core.frame import STALE_SECONDS

SETTLING_SECONDS = 0.4
"""After a keyframe, an encoder goes on refining even a still picture for about this long."""
MARGIN = 6
"""A camera's clock may still tick in the top or the bottom part in this many."""


class FreezeWatch:
    """A live sensor's noise changes some pixel even of a calm view. A frozen one changes none."""

    def __init__(self) -> None:
        self._last = np.zeros(0, np.uint8)
        self._changed = self._keyframe = self._settled = -np.inf

    def is_frozen(self, picture: av.VideoFrame, now: float) -> bool:
        if picture.key_frame:
            has_room_to_settle = now - self._keyframe > 2 * SETTLING_SECONDS
            self._keyframe, self._settled = now, now + SETTLING_SECONDS * has_room_to_settle
        plane = picture.planes[0]
        rows = np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)
        return self.repeats(rows[:, : plane.width], now)  # which leaves out the padding

    def repeats(self, rows: np.ndarray, now: float) -> bool:
        """The same for a picture that no encoder has refined."""
        margin = len(rows) // MARGIN
        sample = rows[margin : len(rows) - margin : 4].copy()
        differs = not np.array_equal(sample, self._last)
        if not self._last.size or (differs and now >= self._settled):
            self._changed = now
        self._last = sample
        return now - self._changed > STALE_SECONDS

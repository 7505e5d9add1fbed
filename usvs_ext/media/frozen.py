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
        sample = _middle_of(picture)
        differs = not np.array_equal(sample, self._last)
        if not self._last.size or (differs and now >= self._settled):
            self._changed = now
        self._last = sample
        return now - self._changed > STALE_SECONDS


def _middle_of(picture: av.VideoFrame) -> np.ndarray:
    """Every fourth row of the first plane, without its padding."""
    plane, margin = picture.planes[0], picture.height // MARGIN
    rows = np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)
    return rows[margin : plane.height - margin : 4, : plane.width].copy()

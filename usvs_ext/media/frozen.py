"""Noticing a camera that sends one picture over and over, with new time stamps."""

from collections import deque

import av
import numpy as np

from usvs_ext.core.frame import STALE_SECONDS

SETTLING_SECONDS = 0.4
"""After a keyframe, an encoder goes on refining even a still picture for about this long."""
MARGIN = 6
"""A camera's clock may still tick in the top or the bottom part in this many."""
LONGEST_CYCLE = 6
"""A quick encoder never settles on a still picture, but goes round a few versions of it."""
LEAST_THAW = 3
"""In levels. A smaller change to a frozen picture may be the encoder's."""


class FreezeWatch:
    """A live sensor's noise changes some pixel even of a calm view. A frozen one changes none."""

    def __init__(self) -> None:
        self._recent = deque[np.ndarray](maxlen=LONGEST_CYCLE)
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
        is_first = not self._recent or self._recent[-1].shape != sample.shape
        if is_first or (now >= self._settled and self._is_new(sample, now)):
            self._changed = now
        self._recent.append(sample)
        return now - self._changed > STALE_SECONDS

    def _is_new(self, sample: np.ndarray, now: float) -> bool:
        if now - self._changed > STALE_SECONDS:
            return bool(np.abs(sample.astype(np.int16) - self._recent[-1]).max() >= LEAST_THAW)
        return not any(np.array_equal(sample, earlier) for earlier in self._recent)

"""Telling a view from a black, white or covered lens, which a network would call open water."""

import cv2
import numpy as np

from usvs_ext.media.pictures import Pixels

DARKEST, BRIGHTEST, LEAST_DETAIL = 16, 245, 8


def why_unusable(frame: Pixels) -> str | None:
    """What is wrong with an RGB frame, or None if it shows something."""
    sample = cv2.resize(frame, (256, 192), interpolation=cv2.INTER_NEAREST)
    small = cv2.resize(sample, (32, 24), interpolation=cv2.INTER_AREA)  # averages out sensor noise
    # Leaving out the extremes keeps a lamp or a burnt-in clock from passing for a view.
    levels = np.sort(small.max(2), axis=None)
    if levels[-len(levels) // 30] < DARKEST:
        return "the frame is black"
    if np.sort(small.min(2), axis=None)[len(levels) // 30] > BRIGHTEST:
        return "the frame is white"
    # Light through a cover makes smooth slopes. An edge, even a faint horizon, bends them.
    wide = small.astype(np.int16)
    if max(np.abs(np.diff(wide, 2, axis)).max() for axis in (0, 1)) < LEAST_DETAIL:
        return "the frame has no detail: the lens may be covered"
    return None

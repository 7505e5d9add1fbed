"""Telling a view from a black, white or covered lens, which a network would call open water."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from usvs_ext.media.pictures import UInt8Array

DARKEST, BRIGHTEST, LEAST_DETAIL = 16, 245, 8
MARGIN, ACROSS = 5, 0.9


def why_unusable(frame: UInt8Array, hull: UInt8Array | None = None) -> str | None:
    """What is wrong with an RGB frame, or None if it shows something besides the ``hull``."""
    sample = cv2.resize(frame, (256, 192), interpolation=cv2.INTER_NEAREST)
    small = cv2.resize(sample, (32, 24), interpolation=cv2.INTER_AREA)  # averages out sensor noise
    view = np.ones((24, 32), bool)
    if hull is not None:
        sampled = cv2.resize(hull * 255, (256, 192), interpolation=cv2.INTER_NEAREST)
        view = cv2.resize(sampled, (32, 24), interpolation=cv2.INTER_AREA) == 0
        view |= not view.any()
    # Leaving out the extremes keeps a lamp or a burnt-in clock from passing for a view.
    levels = np.sort(small.max(2)[view])
    if levels[-len(levels) // 30] < DARKEST:
        return "the frame is black"
    if np.sort(small.min(2)[view])[len(levels) // 30] > BRIGHTEST:
        return "the frame is white"
    if not _has_detail(small, view, max(LEAST_DETAIL, _bend_from_noise(frame, np.asarray(sample)))):
        return "the frame has no detail: the lens may be covered"
    return None


def _has_detail(small: NDArray[Any], view: NDArray[np.bool_], least: float) -> bool:
    """Light through a cover makes smooth slopes. An edge, even a faint horizon, bends them."""
    wide, bent = np.where(view[..., None], small, np.nan), np.zeros(view.shape, bool)
    bent[1:-1] = (np.abs(np.diff(wide, 2, 0)) >= least).any(2)
    bent[:, 1:-1] |= (np.abs(np.diff(wide, 2, 1)) >= least).any(2)
    # Cameras write a clock or a name near the top or bottom. Only a line right across counts there.
    return bool(bent[MARGIN:-MARGIN].any()) or any(
        bent[rows].any(0).sum() > ACROSS * view[rows].any(0).sum()
        for rows in (np.s_[:MARGIN], np.s_[-MARGIN:])
    )


def _bend_from_noise(frame: UInt8Array, sample: UInt8Array) -> float:
    """The most that noise alone gives. A stretched thermal frame of a lens cap is all noise."""
    if frame.shape[0] < 96 or frame.shape[1] < 128:
        return 0  # too few pixels to tell noise from a view
    averaged = min(frame.shape[0], 192) * min(frame.shape[1], 256) / (32 * 24)
    apart = cv2.absdiff(sample[::8, 2:, 1], sample[::8, :-2, 1])
    return 14 * float(np.median(apart)) / averaged**0.5

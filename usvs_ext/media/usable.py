"""Telling a view from a black, white or covered lens, which a network would call open water."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from usvs_ext.media.pictures import UInt8Array

DARKEST, BRIGHTEST, LEAST_DETAIL = 16, 245, 8
"""In levels. Detail is a second difference in the small picture."""
SAMPLE_SIZE, SMALL_SIZE = (256, 192), (32, 24)
EXTREMES = 30
"""The lightest and the darkest of so many cells don't count."""
MARGIN, ACROSS = 5, 0.9
"""In this many of the small picture's rows, detail must reach across this share of it."""
NOISE_FACTOR = 14
"""From the median difference of two pixels to about five sigmas of a second difference."""


def why_unusable(frame: UInt8Array, hull: UInt8Array | None = None) -> str | None:
    """What is wrong with an RGB frame, or None if it shows something besides the ``hull``."""
    sample = cv2.resize(frame, SAMPLE_SIZE, interpolation=cv2.INTER_NEAREST)
    small = cv2.resize(sample, SMALL_SIZE, interpolation=cv2.INTER_AREA)  # averages out noise
    view = np.ones(SMALL_SIZE[::-1], bool)
    if hull is not None:
        sampled = cv2.resize(hull * 255, SAMPLE_SIZE, interpolation=cv2.INTER_NEAREST)
        view = cv2.resize(sampled, SMALL_SIZE, interpolation=cv2.INTER_AREA) == 0
        view |= not view.any()
    # Leaving out the extremes keeps a lamp or a burnt-in clock from passing for a view.
    levels = np.sort(small.max(2)[view])
    if levels[-len(levels) // EXTREMES] < DARKEST:
        return "the frame is black"
    if np.sort(small.min(2)[view])[len(levels) // EXTREMES] > BRIGHTEST:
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
    if (2 * np.array(frame.shape[1::-1]) < SAMPLE_SIZE).any():
        return 0  # too few pixels to tell noise from a view
    averaged = np.minimum(frame.shape[1::-1], SAMPLE_SIZE).prod() / math.prod(SMALL_SIZE)
    apart = cv2.absdiff(sample[::8, 2:, 1], sample[::8, :-2, 1])
    return NOISE_FACTOR * float(np.median(apart)) / averaged**0.5

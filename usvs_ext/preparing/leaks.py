"""Finding frames on one side of a split that are nearly the same as one on the other."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from usvs_ext.data.samples import Labelled
from usvs_ext.media.pictures import UInt8Array
from usvs_ext.preparing.similarity import outline_of, ssim

LEAK_SSIM = 0.95
CANDIDATES = 3


def miniature(sample: Labelled) -> UInt8Array:
    """What is kept of each frame to compare it by."""
    grey = cv2.cvtColor(sample.picture, cv2.COLOR_RGB2GRAY)
    return np.asarray(cv2.resize(grey, (96, 72), interpolation=cv2.INTER_AREA))


def find_leaks(
    ours: Sequence[UInt8Array], theirs: Sequence[UInt8Array]
) -> Iterator[tuple[int, int]]:
    """Pairs of places: each miniature of ``ours`` that has a near duplicate, and that duplicate."""
    if not ours or not theirs:
        return
    a, b = (np.stack([outline_of(m) for m in side]) - 128 for side in (ours, theirs))
    lengths = np.square(b).sum(1) / 2
    for i, outline in enumerate(a):
        nearest = np.argpartition(lengths - b @ outline, min(CANDIDATES, len(b)) - 1)[:CANDIDATES]
        score, j = max((ssim(ours[i], theirs[j]), int(j)) for j in nearest)
        if score > LEAK_SSIM:
            yield i, j

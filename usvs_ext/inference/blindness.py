"""Where the network says that it can't see."""

import cv2
import numpy as np
from numpy.typing import NDArray

from usvs_ext.core.model_info import ModelInfo
from usvs_ext.media.pictures import UInt8Array

MOST_BLIND = 0.5
"""A frame is unusable if more of its view than this is blind."""
LEAST_BLIND = 0.1
"""A blind frame that is less blind than this when turned over is upside down."""


def blind_pixels(
    scores: NDArray[np.float32], info: ModelInfo, size: tuple[int, ...]
) -> UInt8Array | None:
    """1 where no class's logit reaches 0, at a frame's size. None if there is no such place."""
    if not info.tells_blindness or (best := scores.max(0)).min() >= 0:
        return None
    return (cv2.resize(best, (size[1], size[0])) < 0).view(np.uint8)


def blind_share(blind: UInt8Array | None, hull: UInt8Array | None) -> float:
    """Of the pixels that are not hull."""
    if blind is None:
        return 0
    return cv2.mean(blind, None if hull is None else 1 - hull)[0]

"""The native stages before and after the network, on NumPy arrays. Needs no torch.

``threads=0`` means all of them.
"""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from usvs_ext import native
from usvs_ext.media.pictures import Pixels
from usvs_ext.model_info import ModelInfo
from usvs_ext.recolor_plan import plan_recoloring
from usvs_ext.slic_plan import most_superpixels, plan_slic
from usvs_ext.superpixels import label_pixels

Floats = NDArray[np.float32]
Superpixels = NDArray[np.int32] | None
SLIC_PIXELS = 400_000
"""A frame is shrunk by a whole factor towards this for SLIC: twice what the network is shown."""
THREADED_PIXELS = 1_000_000


def prepare(frame: Pixels, info: ModelInfo, threads: int = 0) -> Floats:
    """An (H, W, 3) frame as the network's (1, 3, h, w) input: ``models.inputs`` without torch."""
    frame, levels = np.ascontiguousarray(frame), np.array(info.levels(), np.float32)
    image = np.empty((1, 3, *info.size), np.float32)
    native.run("resize_frame", frame.transpose(2, 0, 1)[None], levels, image, threads=threads)
    return image


def superpixels(frame: Pixels, info: ModelInfo, threads: int = 0) -> Superpixels:
    """The frame's superpixels, if they are wanted."""
    if info.refine == "off":
        return None
    size = _slic_size(frame)
    plan = plan_slic(*size, info.n_segments, info.compactness, 10)
    if size == frame.shape[:2]:
        return label_pixels(frame, plan, threads=threads)
    labels = label_pixels(
        np.asarray(cv2.resize(frame, size[::-1]), np.uint8), plan, threads=threads
    )
    whole = cv2.resize(labels, frame.shape[1::-1], interpolation=cv2.INTER_NEAREST)
    return np.asarray(whole, np.int32)


def _slic_size(frame: Pixels) -> tuple[int, int]:
    height, width = frame.shape[:2]
    factor = max(1, math.isqrt(height * width // SLIC_PIXELS))
    return math.ceil(height / factor), math.ceil(width / factor)


def decide(
    scores: Floats, frame: Pixels, labels: Superpixels, info: ModelInfo, threads: int = 0
) -> Pixels:
    """The frame's mask, from (K, h, w) logits and, for recolouring, its superpixels."""
    classes, (height, width) = len(info.classes), frame.shape[:2]
    if labels is None or info.refine == "off":
        labels, plan = None, plan_recoloring(classes)
    else:
        count = most_superpixels(*_slic_size(frame), info.n_segments)
        labels = labels[None, None]
        plan = plan_recoloring(classes, info.refine, info.strength, info.obstacle_ids(), count)
    leaning = scores + np.array(info.bias(), np.float32)[:, None, None]
    mask = np.empty((height, width), np.uint8)
    # The engine's own threads may still be spinning, and a short job would wait behind them.
    threads = threads if mask.size > THREADED_PIXELS else 1
    native.run("recolor", leaning[None], labels, plan, mask[None, None], threads=threads)
    return mask

"""The native stages before and after the network, on NumPy arrays. Needs no torch."""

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


def prepare(frame: Pixels, info: ModelInfo) -> Floats:
    """An (H, W, 3) frame as the network's (1, 3, h, w) input: ``models.inputs`` without torch."""
    frame, levels = np.ascontiguousarray(frame), np.array(info.levels(), np.float32)
    image = np.empty((1, 3, *info.size), np.float32)
    native.run("resize_frame", frame.transpose(2, 0, 1)[None], levels, image)
    return image


def superpixels(frame: Pixels, info: ModelInfo) -> Superpixels:
    """The frame's superpixels, if they are wanted."""
    if info.refine == "off":
        return None
    height, width = frame.shape[:2]
    return label_pixels(frame, plan_slic(height, width, info.n_segments, info.compactness, 10))


def decide(scores: Floats, frame: Pixels, labels: Superpixels, info: ModelInfo) -> Pixels:
    """The frame's mask, from (K, h, w) logits and, for recolouring, its superpixels."""
    classes, (height, width) = len(info.classes), frame.shape[:2]
    if labels is None or info.refine == "off":
        labels, plan = None, plan_recoloring(classes)
    else:
        count = most_superpixels(height, width, info.n_segments)
        labels = labels[None, None]
        plan = plan_recoloring(classes, info.refine, info.strength, info.obstacle_ids(), count)
    leaning = scores + np.array(info.bias(), np.float32)[:, None, None]
    mask = np.empty((height, width), np.uint8)
    # The engine's own threads may still be spinning, and a worker would wait behind them.
    native.run("recolor", leaning[None], labels, plan, mask[None, None], threads=1)
    return mask

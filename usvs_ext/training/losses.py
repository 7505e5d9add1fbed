"""The training losses. Ignored pixels count in none, and absent classes are left out of Dice."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from usvs_ext.media.masks import with_role
from usvs_ext.media.pictures import Pixels
from usvs_ext.model_info import UNKNOWN, ClassInfo

SMALL_SHARE = 0.006
"""An obstacle that covers less of the picture than this gets extra weight."""
MAX_WEIGHT = 8.0
FOCAL_POWER, FOCAL_SHARE = 2, 0.5


def obstacle_weights(mask: Pixels, classes: Sequence[ClassInfo]) -> NDArray[np.float32]:
    """Each pixel's weight: 1, but up to ``MAX_WEIGHT`` on a small piece of obstacle."""
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(with_role(mask, classes, "obstacle"))
    areas = np.maximum(stats[:, cv2.CC_STAT_AREA], 1)
    weights = np.sqrt(SMALL_SHARE * mask.size / areas).clip(1, MAX_WEIGHT).astype(np.float32)
    weights[0] = 1
    return weights.take(np.asarray(pieces, np.int32))


def segmentation_loss(kind: str, logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """``"ce"``, ``"dice"``, ``"focal+ce"``, or ``"ce+dice"``, which alone uses the ``weights``."""
    log_p, labels = logits.float().log_softmax(1), labels.long()
    counted = labels != UNKNOWN
    if kind == "dice":
        return _dice(log_p, labels, counted)
    entropy = F.nll_loss(log_p, labels, ignore_index=UNKNOWN, reduction="none")
    if kind == "focal+ce":
        entropy = entropy * (FOCAL_SHARE * (1 - (-entropy).exp()) ** FOCAL_POWER + 1 - FOCAL_SHARE)
    if kind == "ce+dice":
        return (entropy * weights).sum() / counted.sum().clamp(min=1) + _dice(
            log_p, labels, counted
        )
    return entropy.sum() / counted.sum().clamp(min=1)


def _dice(log_p: Tensor, labels: Tensor, counted: Tensor) -> Tensor:
    truth = labels[:, None] == torch.arange(log_p.shape[1], device=labels.device)[:, None, None]
    p = log_p.exp() * counted[:, None]
    area = truth.sum((0, 2, 3))
    dice = 2 * (p * truth).sum((0, 2, 3)) / (p.sum((0, 2, 3)) + area).clamp(min=1)
    present = area > 0
    return ((1 - dice) * present).sum() / present.sum().clamp(min=1)

"""The training loss: cross-entropy that favours small obstacles, plus Dice."""

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from usvs_ext.model_info import UNKNOWN

SMALL_SHARE = 0.006
"""An obstacle that covers less of the picture than this gets extra weight."""
MAX_WEIGHT = 8.0


def obstacle_weights(obstacle: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Each pixel's weight: 1, but up to ``MAX_WEIGHT`` on a small piece of ``obstacle``."""
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(obstacle.view(np.uint8))
    areas = np.maximum(stats[:, cv2.CC_STAT_AREA], 1)
    weights = np.sqrt(SMALL_SHARE * obstacle.size / areas).clip(1, MAX_WEIGHT).astype(np.float32)
    weights[0] = 1
    return weights[np.asarray(pieces, np.int32)]


def segmentation_loss(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """Weighted cross-entropy plus Dice. Ignored pixels and absent classes count in neither."""
    log_p = logits.float().log_softmax(1)
    counted = labels != UNKNOWN
    entropy = F.nll_loss(log_p, labels, ignore_index=UNKNOWN, reduction="none")
    entropy = (entropy * weights).sum() / counted.sum().clamp(min=1)

    truth = labels[:, None] == torch.arange(logits.shape[1], device=labels.device)[:, None, None]
    p = log_p.exp() * counted[:, None]
    area = truth.sum((0, 2, 3))
    dice = 2 * (p * truth).sum((0, 2, 3)) / (p.sum((0, 2, 3)) + area).clamp(min=1)
    present = area > 0
    return entropy + ((1 - dice) * present).sum() / present.sum().clamp(min=1)

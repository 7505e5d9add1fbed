"""The training losses. Ignored pixels count in none, and absent classes are left out of Dice."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from usvs_ext.core.model_info import UNKNOWN, ClassInfo
from usvs_ext.media.masks import with_role
from usvs_ext.media.pictures import UInt8Array
from usvs_ext.training.blinding import EITHER

SMALL_SHARE = 0.025
"""An obstacle afloat that covers less of the picture than this gets extra weight."""
MAX_WEIGHT, WEIGHT_POWER = 64.0, 0.75
OPEN_WATER_WEIGHT, INTERIOR_WEIGHT, MARGIN = 3.0, 3.0, 0.015
FOCAL_POWER, FOCAL_SHARE = 2, 0.5
SOFTENING = 2
BLINDNESS_WEIGHT = 1.5


def obstacle_weights(mask: UInt8Array, classes: Sequence[ClassInfo]) -> NDArray[np.float32]:
    """Each pixel's weight: high on a small obstacle in the water, and raised away from edges.

    The first finds buoys, and the second keeps reflections and white hulls from changing sides.
    """
    water, obstacle = (with_role(mask, classes, role) for role in ("water", "obstacle"))
    count, pieces, stats, _ = cv2.connectedComponentsWithStats(obstacle)
    square = np.ones((2 * math.ceil(MARGIN * math.sqrt(mask.size)) + 1,) * 2, np.uint8)
    afloat = np.bincount(pieces[cv2.dilate(water, square) > water], minlength=count) > 0
    shares = np.maximum(stats[:, cv2.CC_STAT_AREA], 1) / mask.size
    weights = ((SMALL_SHARE / shares) ** WEIGHT_POWER * afloat).clip(1, MAX_WEIGHT)
    weights[0] = 1
    found = weights.astype(np.float32).take(np.asarray(pieces, np.int32))
    found[cv2.erode(water, square) > 0] = OPEN_WATER_WEIGHT
    return np.maximum(found, cv2.erode(obstacle, square) * np.float32(INTERIOR_WEIGHT))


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


def blindness_loss(logits: Tensor, blindness: Tensor) -> Tensor:
    """Teaches all logits to fall below 0 where the view is blind, on a sample of the pixels.

    A softmax is the same whatever is added to all its logits, so this costs the classes nothing.
    """
    best, goal = logits[..., 2::4, 2::4].float().amax(1), blindness[..., 2::4, 2::4]
    weights = BLINDNESS_WEIGHT * (goal != EITHER)
    return F.binary_cross_entropy_with_logits(-best, goal, weights)


def distillation_loss(logits: Tensor, teacher: Tensor, labels: Tensor | None = None) -> Tensor:
    """How far a network's softened probabilities are from its teacher's, on a sample of the pixels.

    With ``labels``, only where the teacher agrees with them.
    """
    own, goal = ((x[..., 2::4, 2::4].float() / SOFTENING).log_softmax(1) for x in (logits, teacher))
    gaps = F.kl_div(own, goal, reduction="none", log_target=True).sum(1)
    if labels is not None:
        gaps = gaps * (goal.argmax(1) == labels[..., 2::4, 2::4])
    return gaps.mean() * SOFTENING


def _dice(log_p: Tensor, labels: Tensor, counted: Tensor) -> Tensor:
    truth = labels[:, None] == torch.arange(log_p.shape[1], device=labels.device)[:, None, None]
    p = log_p.exp() * counted[:, None]
    area = truth.sum((0, 2, 3))
    dice = 2 * (p * truth).sum((0, 2, 3)) / (p.sum((0, 2, 3)) + area).clamp(min=1)
    present = area > 0
    return ((1 - dice) * present).sum() / present.sum().clamp(min=1)

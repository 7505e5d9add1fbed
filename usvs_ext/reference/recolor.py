"""The reference of recolouring, in the same fixed-point arithmetic as the kernels."""

from collections.abc import Sequence

import torch
from torch import Tensor

from usvs_ext.native.recolor_plan import LOGIT_UNIT


def resize_argmax(scores: Tensor, size: Sequence[int]) -> Tensor:
    """Each pixel's highest resized logit."""
    return _resize(scores, size).argmax(1).to(torch.uint8)


def recolor(
    scores: Tensor,
    superpixels: Tensor,
    mode: str = "safe",
    strength: float | Sequence[float] = 1.0,
    protect: Sequence[int] = (0,),
) -> Tensor:
    """See ``ops.recolor``."""
    masks = resize_argmax(scores, superpixels.shape[1:])
    if mode == "off":
        return masks
    classes = scores.shape[1]
    reach = (torch.tensor(strength, dtype=torch.float64) * LOGIT_UNIT).round().long()
    for mask, logits, labels in zip(
        masks, _resize(scores, masks.shape[1:]), superpixels, strict=True
    ):
        inside = labels >= 0
        own, ids = mask[inside].long(), labels[inside].unique(return_inverse=True)[1]
        votes = torch.bincount(ids * classes + own, minlength=len(ids) * classes)
        votes = votes.view(-1, classes)[ids]
        if mode == "majority":
            mask[inside] = votes.argmax(1).byte()
        else:
            bonus = reach * votes // votes.sum(1, keepdim=True)
            revised = (logits[:, inside].T + bonus).argmax(1)
            kept = torch.isin(own, torch.tensor(protect, dtype=torch.long))
            mask[inside] = torch.where(kept, own, revised).byte()
    return masks


def _resize(scores: Tensor, size: Sequence[int]) -> Tensor:
    scores = scores.float()
    highest = torch.where(scores.isnan(), -torch.inf, scores).amax(1, keepdim=True)
    below = ((scores - highest) * 256).nan_to_num(-65534).clamp(min=-65534).long() - 1
    logits = torch.where(scores == highest, 0, below)
    for axis, pixels in enumerate(size, start=2):
        cells = logits.shape[axis]
        centres = ((2 * torch.arange(pixels) + 1) * cells * 128 + pixels) // (2 * pixels)
        place = (centres - 64).clamp(min=0)
        first, weight = place // 128, (place % 128).view(-1, *[1] * (3 - axis))
        second = logits.index_select(axis, (first + 1).clamp(max=cells - 1))
        logits = logits.index_select(axis, first) * (128 - weight) + second * weight
    return logits

"""From a network's low-resolution logits to a full-size mask, refined by superpixels."""

from collections.abc import Sequence

import torch
from torch import Tensor

from usvs_ext.core.recoloring import MAX_CLASSES, check_recoloring
from usvs_ext.core.slic_plan import MAX_PIXELS
from usvs_ext.native.recolor_plan import plan_recoloring
from usvs_ext.ops.launch import launch
from usvs_ext.ops.registry import define, register_batching
from usvs_ext.ops.tensors import check_map


def recolor(
    scores: Tensor,
    superpixels: Tensor,
    mode: str = "safe",
    strength: float | Sequence[float] = 1.0,
    protect: Sequence[int] = (0,),
    num_superpixels: int | None = None,
) -> Tensor:
    """Turn logits into a mask, with a vote in each superpixel.

    A pixel's own class is its highest bilinearly resized logit, and is its vote.

    Args:
        scores: (N, K, h, w) logits, of 2 to 255 classes.
        superpixels: (N, H, W) integer labels. A pixel with a negative one keeps its own class.
        mode: ``"safe"`` adds ``strength`` times each class's share of the votes to its logit,
            ``"majority"`` gives all pixels the winner, and ``"off"`` takes no vote.
        strength: One number from 0 to 64, or one for each class.
        protect: The classes whose pixels ``"safe"`` never changes.
        num_superpixels: Any number above the highest label. It saves a search, and on a GPU a wait.

    Returns:
        (N, H, W) uint8 class ids.

    Raises:
        ValueError: If a shape or a setting is wrong.
        TypeError: If a tensor has the wrong type or device.
    """
    if not (isinstance(scores, Tensor) and isinstance(superpixels, Tensor)):
        raise TypeError("scores and superpixels must be tensors: use torch.from_numpy")
    if scores.dim() == 4 and scores.shape[1] == 1:
        raise ValueError("scores has one class, which always wins: for a logit x, stack 0 and x")
    strengths = [strength] if isinstance(strength, int | float) else list(strength)
    return _recolor(scores.detach(), superpixels, mode, strengths, protect, num_superpixels)


def resize_argmax(scores: Tensor, size: Sequence[int]) -> Tensor:
    """The highest of the bilinearly resized logits, with no large tensor between.

    Args:
        scores: (N, K, h, w) logits.
        size: (H, W).

    Returns:
        (N, H, W) uint8 class ids.

    Raises:
        ValueError: If a shape or a setting is wrong.
        TypeError: If a tensor has the wrong type or device.
    """
    return _resize_argmax(scores.detach(), size)


def _allocate_mask(scores: Tensor, size: Sequence[int]) -> Tensor:
    check_map(scores, "scores (the logits, not a mask)")
    if not 1 <= scores.shape[1] <= MAX_CLASSES or 0 in scores.shape[2:]:
        raise ValueError(
            f"scores must have 1 to {MAX_CLASSES} classes and some cells, got {tuple(scores.shape)}"
        )
    if len(size) != 2 or min(size) < 1 or size[0] * size[1] > MAX_PIXELS:
        raise ValueError(f"the mask must have 1 to {MAX_PIXELS} pixels, got size {tuple(size)}")
    return scores.new_empty(scores.shape[0], *size, dtype=torch.uint8)


def _allocate(scores: Tensor, superpixels: Tensor, *settings: object) -> Tensor:
    if superpixels.dtype not in (torch.int32, torch.int64) or superpixels.device != scores.device:
        raise TypeError(
            f"superpixels must be int32 or int64 on {scores.device}, "
            f"got {superpixels.dtype} on {superpixels.device}"
        )
    if superpixels.dim() != 3 or superpixels.shape[:1] != scores.shape[:1]:
        raise ValueError(
            f"superpixels must be (N, H, W) with the N of scores {tuple(scores.shape)}, "
            f"got {tuple(superpixels.shape)}"
        )
    return _allocate_mask(scores, superpixels.shape[1:])


def _fill_own(mask: Tensor, scores: Tensor, size: object = None) -> None:
    launch("recolor", scores.float(), None, plan_recoloring(scores.shape[1]), mask.unsqueeze(1))


def _fill(
    mask: Tensor,
    scores: Tensor,
    superpixels: Tensor,
    mode: str = "safe",
    strength: Sequence[float] = (1.0,),
    protect: Sequence[int] = (0,),
    count: int | None = None,
) -> None:
    classes, pixels = scores.shape[1], mask.shape[1] * mask.shape[2]
    check_recoloring(classes, mode, strength, protect)
    if mode == "off" or mask.numel() == 0:
        return _fill_own(mask, scores)
    if count is None:
        count = max(0, int(superpixels.max()) + 1)
    if not 0 <= count <= pixels + 1:
        raise ValueError(f"superpixel labels can't go above the pixel count, {pixels}: got {count}")
    settings = plan_recoloring(classes, mode, strength, protect, count)
    if superpixels.dtype == torch.int64:
        superpixels = superpixels.clamp(-1, count).int()
    labels = superpixels.contiguous().unsqueeze(1)
    launch("recolor", scores.float(), labels, settings, mask.unsqueeze(1))


_recolor = define(
    'recolor(Tensor scores, Tensor superpixels, str mode="safe", float[] strength=[1.0],'
    " int[] protect=[0], SymInt? num_superpixels=None) -> Tensor",
    _allocate,
    _fill,
)
register_batching(_recolor, 2)
_resize_argmax = define(
    "resize_argmax(Tensor scores, SymInt[] size) -> Tensor", _allocate_mask, _fill_own
)
register_batching(_resize_argmax)

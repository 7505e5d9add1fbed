"""SLIC superpixels on batches of pictures."""

import torch
from torch import Tensor

from usvs_ext import native
from usvs_ext.core.slic_plan import plan_slic
from usvs_ext.ops.launch import launch
from usvs_ext.ops.registry import define, register_batching
from usvs_ext.ops.tensors import FLOATS


def slic(
    images: Tensor, n_segments: int = 2000, compactness: float = 10.0, max_num_iter: int = 10
) -> Tensor:
    """SLIC superpixels, the same on every device.

    Args:
        images: (N, 3 or 1, H, W), as uint8 or floats in 0–1.
        n_segments: About how many superpixels to make.
        compactness: Higher gives squarer ones, which follow colour less.
        max_num_iter: The rounds of k-means.

    Returns:
        (N, H, W) int32. Each picture's labels count from 0 with no gaps, and each is one
        4-connected piece.

    Raises:
        ValueError: If a shape or a setting is wrong.
        TypeError: If a tensor has the wrong type or device.
    """
    return _slic(images.detach(), n_segments, compactness, max_num_iter)


def _allocate(images: Tensor, *settings: float) -> Tensor:
    if images.dim() != 4 or images.shape[1] not in (1, 3):
        raise ValueError(f"images must have shape (N, 3 or 1, H, W), got {tuple(images.shape)}")
    if images.dtype != torch.uint8 and images.dtype not in FLOATS:
        raise TypeError(f"images must be uint8, or float in the range 0–1, got {images.dtype}")
    return images.new_empty(images.shape[0], *images.shape[2:], dtype=torch.int32)


def _fill(
    labels: Tensor,
    images: Tensor,
    n_segments: int = 2000,
    compactness: float = 10.0,
    max_num_iter: int = 10,
) -> None:
    plan = plan_slic(images.shape[2], images.shape[3], n_segments, compactness, max_num_iter)
    if images.is_floating_point() and images.numel():
        # Reading the range waits for the GPU, which a graph capture forbids.
        if not (images.is_cuda and torch.cuda.is_current_stream_capturing()):
            low, high = images.amin().item(), images.amax().item()
            if not -1e-3 <= low <= high <= 1.001:
                raise ValueError(f"float images must be in the range 0–1, got {low:g} to {high:g}")
        images = (images.float() * 255).round_().to(torch.uint8)
    launch("slic", images, None, native._C.SlicSettings(*plan), labels.unsqueeze(1))


_slic = define(
    "slic(Tensor images, int n_segments=2000, float compactness=10.0, int max_num_iter=10)"
    " -> Tensor",
    _allocate,
    _fill,
)
register_batching(_slic)

"""A whole attention block as one call, for plain inference."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from usvs_ext.ops.launch import launch, must_be_plain, on_gpu
from usvs_ext.ops.registry import needs_gradient
from usvs_ext.ops.routes import has_tensor_cores
from usvs_ext.ops.tensors import empty_map
from usvs_ext.ops.torch_state import is_ordinary

Layers = tuple[Tensor | None, ...]
"""A block's weights, in the order that its kernel's header lists them."""


def is_plain_inference(x: Tensor, gpu: bool) -> bool:
    """Whether ``x`` could go through a kernel for the GPU, or else through one for the CPU."""
    if on_gpu(x) != gpu or not is_ordinary((x,)) or needs_gradient((x,)) or must_be_plain():
        return False
    if x.dim() != 4 or torch.is_autocast_enabled("cuda" if x.is_cuda else "cpu"):
        return False
    return x.numel() > 0 and has_tensor_cores(x) if gpu else x.dtype is torch.float32


def layers_fit(x: Tensor, layers: Layers, shapes: Sequence[tuple[int, ...]]) -> bool:
    """Whether each is there, with its shape and the type and device of ``x``, and is not learning.

    If not, the block's layers must run one by one.
    """
    if not is_ordinary(layers) or needs_gradient(layers):
        return False
    dtype, device = x.dtype, x.get_device()
    for t, shape in zip(layers, shapes, strict=True):
        if t is None or t.shape != shape or t.dtype is not dtype or t.get_device() != device:
            return False
    return True


def run_whole_block(kernel: str, x: Tensor, layers: Layers, *settings: Any) -> Tensor:
    """The block's result, once both checks above have passed."""
    out = empty_map(x)
    launch(kernel, x, layers, *settings, out)
    return out

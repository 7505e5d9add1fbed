"""A whole attention block as one call, for plain inference on the CPU."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from usvs_ext.ops.launch import launch, needs_twin
from usvs_ext.ops.registry import is_ordinary, needs_gradient
from usvs_ext.ops.tensors import empty_map


def try_whole_block(
    kernel: str, x: Tensor, layers: tuple[Any, ...], sizes: Sequence[int], eps: float
) -> Tensor | None:
    """The result, or None if this is no case for the kernel and the layers must run one by one.

    ``layers`` is as csrc/axis_attention/axis_attention.h lists it, with these numbers of values.
    """
    tensors = x, *layers
    if needs_twin(x) or torch.is_autocast_enabled("cpu") or not is_ordinary(tensors):
        return None
    if needs_gradient(tensors) or x.dtype is not torch.float32 or x.dim() != 4:
        return None
    for t, size in zip(layers, sizes, strict=True):
        if t is None or t.numel() != size or t.dtype is not torch.float32 or not t.is_cpu:
            return None
    out = empty_map(x)
    launch(kernel, x, layers, eps, out)
    return out

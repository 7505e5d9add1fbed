"""The whole of coordinate attention as one call, for plain inference on the CPU."""

from typing import Any

import torch
from torch import Tensor

from usvs_ext.ops.launch import launch, needs_twin
from usvs_ext.ops.registry import is_ordinary, needs_gradient
from usvs_ext.ops.tensors import empty_map, real_dtype


def try_coordinate_attention(x: Tensor, layers: tuple[Any, ...], eps: float) -> Tensor | None:
    """The result, or None if this is no case for the kernel and the layers must run one by one.

    ``layers`` is as csrc/axis_attention/axis_attention.h lists it.
    """
    tensors, dtype = (x, *layers), real_dtype(x)
    if needs_twin(x) or torch.is_autocast_enabled("cpu") or not is_ordinary(tensors):
        return None
    if needs_gradient(tensors) or x.dim() != 4 or x.dtype != dtype:
        return None
    c, hidden = x.shape[1], layers[0].shape[0]
    counts = hidden * c, *[hidden] * 5, *[c * hidden, c] * 2
    for t, count in zip(layers, counts, strict=True):
        if (
            t is None
            or t.numel() != count
            or t.dtype != dtype
            or not (t.is_cpu and t.is_contiguous())
        ):
            return None
    out = empty_map(x)
    launch("coordinate_attention", x, layers, eps, out)
    return out

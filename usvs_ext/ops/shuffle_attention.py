"""GCSA's shuffle and 7×7 spatial attention."""

from typing import Any

import torch
from torch import Tensor

from usvs_ext import reference
from usvs_ext.ops import routes
from usvs_ext.ops.conv7x7 import conv7x7
from usvs_ext.ops.launch import launch, must_be_plain, on_gpu
from usvs_ext.ops.registry import (
    autocast,
    define,
    define_composite,
    needs_gradient,
    register_batching,
    register_gradient,
)
from usvs_ext.ops.shuffle import channel_shuffle, check_groups, shuffle_gate
from usvs_ext.ops.tensors import check_beside, empty_map


def shuffle_spatial_attention(
    x: Tensor, weight1: Tensor, bias1: Tensor, weight2: Tensor, bias2: Tensor, groups: int = 4
) -> Tensor:
    """``s · σ(conv(relu(conv(s))))`` for ``s = channel_shuffle(x, groups)`` and 7×7 filters.

    Args:
        x: (N, C, H, W), of any float type and strides.
        weight1: (M, C, 7, 7), with any BatchNorm folded in.
        bias1: (M,).
        weight2: (C, M, 7, 7), likewise.
        bias2: (C,).
        groups: A divisor of C.

    Returns:
        A tensor like ``x``, whose channels stay shuffled.

    Raises:
        ValueError: If a shape or a setting is wrong.
        TypeError: If a tensor has the wrong type or device.
    """
    x, *filters = autocast(x, weight1, bias1, weight2, bias2)
    _check(x, filters, groups)
    if on_gpu(x) and not needs_gradient((x, *filters)) and not must_be_plain():
        return _fused(x, *filters, groups)
    return shuffle_gate(*_shuffled_and_logits(x, filters, groups))


def _shuffled_and_logits(x: Tensor, filters: list[Tensor], groups: int) -> tuple[Tensor, Tensor]:
    s = channel_shuffle(x, groups)
    return s, conv7x7(conv7x7(s, *filters[:2]).relu(), *filters[2:])


def _check(x: Tensor, filters: list[Tensor], groups: int) -> None:
    check_groups(x, groups)
    channels, hidden = x.shape[1], filters[1].numel()
    if hidden == 0:
        raise ValueError("the first convolution must have at least one output channel")
    shapes = (hidden, channels, 7, 7), (hidden,), (channels, hidden, 7, 7), (channels,)
    for tensor, shape, name in zip(
        filters, shapes, ("weight1", "bias1", "weight2", "bias2"), strict=True
    ):
        check_beside(x, tensor, shape, name)


def _allocate(x: Tensor, *rest: Any) -> Tensor:
    _check(x, list(rest[:4]), rest[4])
    return empty_map(x)


def _fill(out: Tensor, x: Tensor, *rest: Any) -> None:
    *filters, groups = rest

    def library() -> None:
        with torch.autocast(x.device.type, enabled=False):
            launch("shuffle_gate", *_shuffled_and_logits(x, filters, groups), 1, out)

    if not (on_gpu(x) and routes.tensor_cores_take(x)):
        return library()
    key = x.device, x.dtype, groups, *((t.shape, t.stride()) for t in (x, *filters))
    routes.run_faster(
        lambda: launch("shuffle_spatial_attention", x, *rest, out), library, key, x.device
    )


_ARGUMENTS = "Tensor x, Tensor weight1, Tensor bias1, Tensor weight2, Tensor bias2, int groups"
_fused = define(f"_fused_attention({_ARGUMENTS}) -> Tensor", _allocate, _fill)
register_gradient(_fused, None, reference.shuffle_spatial_attention)
register_batching(_fused)
define_composite(f"shuffle_spatial_attention({_ARGUMENTS}=4) -> Tensor", shuffle_spatial_attention)

"""Statistics over each axis and gates along each, for triplet and coordinate attention.

A side tensor belongs to one of the axes C, H and W and has the other two: (N, depth, H, W),
(N, depth, C, W) or (N, depth, C, H). A depth of 0 leaves that axis out. Plain torch on CUDA.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from usvs_ext import reference
from usvs_ext.ops.launch import launch, needs_twin
from usvs_ext.ops.registry import (
    define,
    needs_gradient,
    register_batching,
    register_gradient,
)
from usvs_ext.ops.tensors import check_beside, check_map, empty_map, promote
from usvs_ext.ops.torch_state import is_ordinary


def axis_pool(x: Tensor, depths: Sequence[int]) -> tuple[Tensor, ...]:
    """Statistics over each of the axes C, H and W.

    Args:
        x: (N, C, H, W), of any float type and strides.
        depths: For each axis, 0 for nothing, 1 for its mean, or 2 for its max and mean.

    Returns:
        (N, depth, H, W), (N, depth, C, W) and (N, depth, C, H).

    Raises:
        ValueError: If a shape or a setting is wrong.
        TypeError: If a tensor has the wrong type or device.
    """
    return reference.axis_pool(x, depths) if needs_twin(x) else _pool(x, depths)


def axis_gate(x: Tensor, of_c: Tensor, of_h: Tensor, of_w: Tensor, product: bool) -> Tensor:
    """Scale ``x`` by gates that are each constant along one axis.

    Args:
        x: (N, C, H, W), of any float type and strides.
        of_c: (N, 1, H, W). In a product, a gate of depth 0 is left out.
        of_h: (N, 1, C, W).
        of_w: (N, 1, C, H).
        product: Whether to take the gates' product, or else the mean of all three.

    Returns:
        A tensor like ``x``.

    Raises:
        ValueError: If a shape or a setting is wrong.
        TypeError: If a tensor has the wrong type or device.
    """
    gate = reference.axis_gate if needs_twin(x) else _gate
    x, of_c, of_h, of_w = promote(x, of_c, of_h, of_w)
    return gate(x, of_c, of_h, of_w, product)


def pool_for_gating(x: Tensor, depths: Sequence[int]) -> tuple[Tensor, ...]:
    """``x`` again, then its ``axis_pool``. That ``x`` must go to ``axis_gate`` and nowhere else.

    The pooling's gradient is then added into the gate's, which saves a tensor and two passes.
    """
    if needs_gradient((x,)) and not needs_twin(x) and is_ordinary((x,)):
        return _PoolForGating.apply(x, depths)
    return x, *axis_pool(x, depths)


class _PoolForGating(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, depths: Sequence[int]) -> tuple[Tensor, ...]:
        pooled = _pool(x, depths)
        ctx.depths = depths
        ctx.save_for_backward(x, *pooled)
        return x.view_as(x), *pooled

    @staticmethod
    def backward(ctx: Any, grad_x: Tensor, *grads: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        x, *pooled = ctx.saved_tensors
        if torch.is_grad_enabled():
            pull_back = torch.func.vjp(lambda x: reference.axis_pool(x, ctx.depths), x)[1]
            return grad_x + pull_back(grads)[0], None
        if not is_ordinary((grad_x, *grads)):
            return grad_x + _pool_backward(x, *pooled, *grads), None
        launch("axis_pool_backward", x, tuple(pooled), grads, True, grad_x)
        return grad_x, None


def _side_shapes(x: Tensor, depths: Sequence[int]) -> list[tuple[int, ...]]:
    check_map(x)
    n, c, h, w = x.shape
    if len(depths) != 3 or not all(0 <= depth <= 2 for depth in depths) or 0 in (c, h, w):
        raise ValueError(f"need cells and three depths of 0 to 2, got {tuple(x.shape)}, {depths}")
    return [(n, depths[0], h, w), (n, depths[1], c, w), (n, depths[2], c, h)]


def _allocate_pooled(x: Tensor, depths: Sequence[int]) -> tuple[Tensor, ...]:
    return tuple(x.new_empty(shape) for shape in _side_shapes(x, depths))


def _allocate_pool_gradient(x: Tensor, *sides: Tensor) -> Tensor:
    shapes = _side_shapes(x, [side.shape[1] for side in sides[:3]])
    for side, shape in zip(sides, shapes * 2, strict=True):
        check_beside(x, side, shape, "a pooled tensor")
    return empty_map(x)


def _allocate_gated(x: Tensor, of_c: Tensor, of_h: Tensor, of_w: Tensor, product: bool) -> Tensor:
    gates = of_c, of_h, of_w
    depths = [0 if product and gate.shape[1] == 0 else 1 for gate in gates]
    for gate, shape in zip(gates, _side_shapes(x, depths), strict=True):
        check_beside(x, gate, shape, "a gate")
    return empty_map(x)


def _allocate_gate_gradients(
    grad: Tensor, x: Tensor, of_c: Tensor, of_h: Tensor, of_w: Tensor, product: bool
) -> tuple[Tensor, ...]:
    check_beside(x, grad, x.shape, "grad")
    gates = of_c, of_h, of_w
    return _allocate_gated(x, *gates, product), *map(torch.empty_like, gates)


_pool = define(
    "_axis_pool(Tensor x, int[] depths) -> (Tensor, Tensor, Tensor)",
    _allocate_pooled,
    lambda out, x, depths: launch("axis_pool", x, out),
)
_pool_backward = define(
    "_axis_pool_backward(Tensor x, Tensor over_c, Tensor over_h, Tensor over_w,"
    " Tensor grad_c, Tensor grad_h, Tensor grad_w) -> Tensor",
    _allocate_pool_gradient,
    lambda out, x, *sides: launch("axis_pool_backward", x, sides[:3], sides[3:], False, out),
)
register_gradient(
    _pool,
    lambda grads, x, depths, *pooled: [_pool_backward(x, *pooled, *grads)],
    reference.axis_pool,
    saved_outputs=slice(3),
)
register_batching(_pool)

_gate = define(
    "_axis_gate(Tensor x, Tensor of_c, Tensor of_h, Tensor of_w, bool product) -> Tensor",
    _allocate_gated,
    lambda out, x, *rest: launch("axis_gate", x, rest[:3], rest[3], out),
)
_gate_backward = define(
    "_axis_gate_backward(Tensor grad, Tensor x, Tensor of_c, Tensor of_h, Tensor of_w,"
    " bool product) -> (Tensor, Tensor, Tensor, Tensor)",
    _allocate_gate_gradients,
    lambda out, grad, x, *rest: launch(
        "axis_gate_backward", grad, x, rest[:3], rest[3], out[0], out[1:]
    ),
)
register_gradient(_gate, lambda grads, *args: _gate_backward(*grads, *args), reference.axis_gate)
register_batching(_gate, 4)

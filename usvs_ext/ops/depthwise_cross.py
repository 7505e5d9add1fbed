"""MECS's depthwise 5×5 and cross, in one pass over each plane."""

from torch import Tensor

from usvs_ext import reference
from usvs_ext.ops.launch import launch, must_be_plain
from usvs_ext.ops.registry import autocast, define, register_batching, register_gradient
from usvs_ext.ops.tensors import check_beside, check_map, empty_map, real_dtype

FILTER_COLUMNS = 25 + 1 + 21 + 21 + 1


def depthwise_cross(x: Tensor, filters: Tensor) -> Tensor:
    """A depthwise 5×5, then the sum of a depthwise 1×21 and 21×1 of that.

    Args:
        x: (N, C, H, W), of any float type and strides.
        filters: (C, 69). A row has the 5×5, its bias, the 1×21, the 21×1, and their bias.

    Returns:
        A tensor like ``x``.

    Raises:
        ValueError: If a shape or a setting is wrong.
        TypeError: If a tensor has the wrong type or device.
    """
    x, filters = autocast(x, filters)
    if must_be_plain():
        return reference.depthwise_cross(x, filters)
    return _cross(x, filters)


def _allocate(x: Tensor, filters: Tensor) -> Tensor:
    check_map(x)
    check_beside(x, filters, (x.shape[1], FILTER_COLUMNS), "filters")
    return empty_map(x)


def _allocate_gradients(grad: Tensor, x: Tensor, filters: Tensor) -> tuple[Tensor, Tensor]:
    check_beside(x, grad, x.shape, "grad")
    return _allocate(x, filters), x.new_zeros(x.shape[0], *filters.shape, dtype=real_dtype(x))


def _backward(grads: tuple[Tensor], x: Tensor, filters: Tensor) -> tuple[Tensor, Tensor]:
    grad_x, per_image = _cross_backward(*grads, x, filters)
    return grad_x, per_image.sum(0).to(filters.dtype)


_cross = define(
    "_depthwise_cross(Tensor x, Tensor filters) -> Tensor",
    _allocate,
    lambda out, x, filters: launch("depthwise_cross", x, filters[None], out),
)
_cross_backward = define(
    "_depthwise_cross_backward(Tensor grad, Tensor x, Tensor filters) -> (Tensor, Tensor)",
    _allocate_gradients,
    lambda out, grad, x, filters: launch("depthwise_cross_backward", grad, x, filters[None], *out),
)
register_gradient(_cross, _backward, reference.depthwise_cross)
register_batching(_cross)

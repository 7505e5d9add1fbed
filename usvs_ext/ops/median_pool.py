"""Global mean, max and median pooling."""

import torch
from torch import Tensor

from usvs_ext import reference
from usvs_ext.ops.launch import launch, must_be_plain
from usvs_ext.ops.registry import define, define_composite, register_batching, register_gradient
from usvs_ext.ops.tensors import check_beside, check_map, empty_map


def mean_max_median_pool(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each plane's mean, max and lower median, from one read.

    Args:
        x: (N, C, H, W), of any float type and strides.

    Returns:
        Three (N, C, 1, 1) tensors, in that order.

    Raises:
        ValueError: If its shape is wrong.
        TypeError: If a tensor has the wrong type or device.
    """
    if must_be_plain():
        return reference.mean_max_median_pool(x)
    return _pool(x)


def median_pool(x: Tensor) -> Tensor:
    """Each plane's median: of an even number of cells, the lower middle one.

    Its gradient is shared evenly among the cells that equal it.

    Args:
        x: (N, C, H, W), of any float type and strides.

    Returns:
        (N, C, 1, 1). A plane with a NaN gives NaN.

    Raises:
        ValueError: If its shape is wrong.
        TypeError: If a tensor has the wrong type or device.
    """
    return mean_max_median_pool(x)[2]


def _allocate(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    check_map(x)
    n, c, h, w = x.shape
    if h * w == 0:
        raise ValueError(f"can't pool planes that have no cells: x has shape {tuple(x.shape)}")
    mean = x.new_empty(n, c, 1, 1)
    return mean, torch.empty_like(mean), torch.empty_like(mean)


def _allocate_gradient(x: Tensor, *pooled: Tensor) -> Tensor:
    check_map(x)
    for tensor in pooled:
        check_beside(x, tensor, (*x.shape[:2], 1, 1), "a pooled tensor")
    return empty_map(x)


_pool = define(
    "mean_max_median_pool(Tensor x) -> (Tensor, Tensor, Tensor)",
    _allocate,
    lambda out, x: launch("median_pool", x, *out),
)
_pool_backward = define(
    "_median_pool_backward(Tensor x, Tensor max, Tensor median,"
    " Tensor grad_mean, Tensor grad_max, Tensor grad_median) -> Tensor",
    _allocate_gradient,
    lambda out, *tensors: launch("median_pool_backward", *tensors, out),
)
register_gradient(
    _pool,
    lambda grads, x, *pooled: [_pool_backward(x, *pooled, *grads)],
    reference.mean_max_median_pool,
    saved_outputs=slice(1, 3),
)
register_batching(_pool)
define_composite("median_pool(Tensor x) -> Tensor", median_pool)

"""The depthwise 3×3 convolution of MobileNetV2 and of separable layers."""

import torch
from torch import Tensor

from usvs_ext import reference
from usvs_ext.ops.launch import launch, needs_twin
from usvs_ext.ops.registry import define, register_batching, register_gradient
from usvs_ext.ops.tensors import as_pixel_rows, check_beside, empty_pixel_rows, suits_pixel_rows

PARTS = 32
"""The filters' gradient is summed in this many parts, whatever the number of threads."""


def depthwise3x3(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, stride: int = 1, dilation: int = 1
) -> Tensor:
    """``F.conv2d`` with a group for each channel and padding equal to the dilation.

    Args:
        x: (N, C, H, W). Our kernel takes channels-last float32 on the CPU, and torch's the rest.
        weight: (C, 1, 3, 3).
        bias: (C,), or None.
        stride: Along both sides.
        dilation: Along both sides.

    Returns:
        (N, C, ⌈H / stride⌉, ⌈W / stride⌉).

    Raises:
        ValueError: If a shape or a setting is wrong.
        TypeError: If a tensor has the wrong type or device.
    """
    if needs_twin(x) or not suits_pixel_rows(x) or torch.is_autocast_enabled("cpu"):
        return reference.depthwise3x3(x, weight, bias, stride, dilation)
    bias = weight.new_zeros(weight.shape[0]) if bias is None else bias
    return _conv(x, weight, bias, stride, dilation)


def _output_shape(x: Tensor, stride: int) -> tuple[int, ...]:
    return *x.shape[:2], *((side - 1) // stride + 1 for side in x.shape[2:])


def _allocate(x: Tensor, weight: Tensor, bias: Tensor, stride: int, dilation: int) -> Tensor:
    if stride < 1 or dilation < 1:
        raise ValueError(f"stride and dilation must be 1 or more, got {stride} and {dilation}")
    out = empty_pixel_rows(x, _output_shape(x, stride))
    check_beside(x, weight, (x.shape[1], 1, 3, 3), "weight")
    check_beside(x, bias, x.shape[1:2], "bias")
    return out


def _allocate_gradients(
    grad: Tensor, x: Tensor, weight: Tensor, stride: int, dilation: int
) -> tuple[Tensor, Tensor]:
    check_beside(x, grad, _output_shape(x, stride), "grad")
    check_beside(x, weight, (x.shape[1], 1, 3, 3), "weight")
    return empty_pixel_rows(x, x.shape), x.new_empty(PARTS, 10, x.shape[1])


def _backward(
    grads: tuple[Tensor], x: Tensor, weight: Tensor, bias: Tensor, stride: int, dilation: int
) -> tuple[Tensor, Tensor, Tensor]:
    grad_x, parts = _conv_backward(*grads, x, weight, stride, dilation)
    filters = parts.sum(0)
    return grad_x, filters[:9].T.reshape(weight.shape), filters[9]


_conv = define(
    "_depthwise3x3(Tensor x, Tensor weight, Tensor bias, int stride, int dilation) -> Tensor",
    _allocate,
    lambda out, x, *rest: launch("depthwise3x3", as_pixel_rows(x), *rest, out),
)
_conv_backward = define(
    "_depthwise3x3_backward(Tensor grad, Tensor x, Tensor weight, int stride, int dilation)"
    " -> (Tensor, Tensor)",
    _allocate_gradients,
    lambda out, grad, x, *rest: launch(
        "depthwise3x3_backward", as_pixel_rows(grad), as_pixel_rows(x), *rest, *out
    ),
)
register_gradient(_conv, _backward, reference.depthwise3x3)
register_batching(_conv)

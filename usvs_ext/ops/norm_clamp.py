"""BatchNorm in training, fused with the ReLU or ReLU6 after it."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from usvs_ext import native, reference
from usvs_ext.ops.launch import launch, needs_twin
from usvs_ext.ops.registry import define, register_batching, register_gradient
from usvs_ext.ops.tensors import as_pixel_rows, check_beside, empty_pixel_rows, suits_pixel_rows


def norm_clamp(
    x: Tensor, weight: Tensor, bias: Tensor, eps: float, low: float, high: float
) -> tuple[Tensor, Tensor, Tensor]:
    """BatchNorm by the batch's own statistics, and then a clamp.

    Args:
        x: (N, C, H, W). Our kernel takes channels-last float32 on the CPU, and torch's the rest.
        weight: (C,).
        bias: (C,).
        eps: Is added to the variance.
        low: The least output, which is 0 for ReLU.
        high: The greatest, which is 6 for ReLU6.

    Returns:
        A tensor like ``x``, and each channel's mean and biased variance.

    Raises:
        ValueError: If a shape or a setting is wrong.
        TypeError: If a tensor has the wrong type or device.
    """
    native_route = suits_pixel_rows(x) and not needs_twin(x)
    return (_norm if native_route else reference.norm_clamp)(x, weight, bias, eps, low, high)


def _allocate(x: Tensor, weight: Tensor, bias: Tensor, *settings: float) -> tuple[Tensor, ...]:
    out = empty_pixel_rows(x, x.shape)
    check_beside(x, weight, x.shape[1:2], "weight")
    check_beside(x, bias, x.shape[1:2], "bias")
    return out, x.new_empty(x.shape[1]), x.new_empty(x.shape[1])


def _allocate_gradients(
    grad: Tensor, x: Tensor, weight: Tensor, bias: Tensor, mean: Tensor, variance: Tensor, *_: float
) -> tuple[Tensor, ...]:
    check_beside(x, grad, x.shape, "grad")
    check_beside(x, mean, weight.shape, "mean")
    check_beside(x, variance, weight.shape, "variance")
    return _allocate(x, weight, bias)


def _run(kernel: str, out: tuple[Tensor, ...], args: tuple) -> None:
    *tensors, eps, low, high = args
    dense = [as_pixel_rows(t) if t.dim() == 4 else t.contiguous() for t in tensors]
    launch(kernel, *dense, native._C.NormSettings(eps, low, high), *out)


def _gradients(grads: Sequence[Tensor], *saved: Any) -> tuple[Tensor, ...]:
    x, weight, bias, eps, low, high, mean, variance = saved
    return _norm_backward(grads[0], x, weight, bias, mean, variance, eps, low, high)


_norm = define(
    "_norm_clamp(Tensor x, Tensor weight, Tensor bias, float eps, float low, float high)"
    " -> (Tensor, Tensor, Tensor)",
    _allocate,
    lambda out, *args: _run("norm_clamp", out, args),
)
_norm_backward = define(
    "_norm_clamp_backward(Tensor grad, Tensor x, Tensor weight, Tensor bias, Tensor mean,"
    " Tensor variance, float eps, float low, float high) -> (Tensor, Tensor, Tensor)",
    _allocate_gradients,
    lambda out, *args: _run("norm_clamp_backward", out, args),
)
register_gradient(_norm, _gradients, reference.norm_clamp, saved_outputs=slice(1, 3))
register_batching(_norm, 0)

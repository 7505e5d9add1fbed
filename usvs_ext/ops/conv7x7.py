"""A dense 7×7 convolution that does a sixth of the arithmetic. See csrc/conv7x7/."""

import math
import threading
from collections.abc import Callable, Iterator
from enum import IntEnum
from functools import partial

import torch
from torch import Tensor

from usvs_ext import reference
from usvs_ext.ops import routes
from usvs_ext.ops.launch import launch, needs_twin
from usvs_ext.ops.registry import (
    define,
    needs_gradient,
    register_batching,
    register_gradient,
)
from usvs_ext.ops.tensors import as_pixel_rows, check_beside, check_map, empty_map
from usvs_ext.ops.torch_state import is_ordinary

PRODUCTS = 121
LEAST_CHANNELS = 16
"""With fewer on either side, the transforms cost more than they save."""
THIN_PAIRS = 128
"""With no more pairs of channels than this, a direct kernel beats torch's."""
MOST_DIRECT_PAIRS = 1024
"""With more, it isn't worth timing."""
CHUNK_VALUES = 1 << 21
LEAST_TILES = 64
"""Tiles are taken in chunks that stay in cache, but are worth a pass over the filters."""
MOST_KEPT_VALUES = 1 << 22

_scratch = threading.local()


class Transform(IntEnum):
    """What a tile is of. Mirrors csrc/conv7x7/conv7x7.h."""

    INPUT = 0
    OUTPUT = 1
    FILTER = 2
    FLIPPED_FILTER = 3


def conv7x7(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """``F.conv2d(x, weight, bias, padding=3)``, on our kernels for float32 on the CPU.

    Without a gradient, the fastest of them and torch's is found at the first call with each shape.

    Args:
        x: (N, C, H, W), of any float type and strides.
        weight: (M, C, 7, 7).
        bias: (M,), or None.

    Returns:
        (N, M, H, W).

    Raises:
        ValueError: If a shape or a setting is wrong.
        TypeError: If a tensor has the wrong type or device.
    """
    if x.dtype != torch.float32 or needs_twin(x) or torch.is_autocast_enabled("cpu"):
        return reference.conv7x7(x, weight, bias)
    bias = weight.new_zeros(weight.shape[0]) if bias is None else bias
    tensors = x, weight, bias
    if is_ordinary(tensors) and not needs_gradient(tensors) and x.numel() and weight.numel():
        key = x.shape, x.stride(), weight.shape, weight.stride()
        return routes.run_fastest_on_cpu(_routes(*tensors), key)
    # With dynamic shapes, inductor fails on torch's own convolution after GCSA's views.
    is_ours = _has_kernel(weight) or torch.compiler.is_compiling()
    return _conv(*tensors) if is_ours else reference.conv7x7(*tensors)


def _routes(x: Tensor, weight: Tensor, bias: Tensor) -> list[Callable[[], Tensor]]:
    """Those that could win, starting with the one that training takes."""

    def by_kernel(fill: Callable[..., None]) -> Tensor:
        out = _allocate(x, weight, bias)
        fill(out, x, weight, bias)
        return out

    def by_torch() -> Tensor:
        return reference.conv7x7(x, weight, bias)

    def by_torch_in_channels_last() -> Tensor:
        return reference.conv7x7(as_pixel_rows(x), weight, bias).contiguous()

    direct, winograd = partial(by_kernel, _fill_directly), partial(by_kernel, _fill_by_winograd)
    if _is_thin(weight):
        return [direct, by_torch]
    found: list[Callable[[], Tensor]]
    found = [winograd, by_torch] if _has_kernel(weight) else [by_torch, winograd]
    if weight.shape[0] * weight.shape[1] <= MOST_DIRECT_PAIRS:
        found.append(direct)
    if x.is_contiguous() and weight.is_contiguous():
        found.append(by_torch_in_channels_last)
    return found


def _has_kernel(weight: Tensor) -> bool:
    return _is_thin(weight) or min(weight.shape[:2]) >= LEAST_CHANNELS


def _is_thin(weight: Tensor) -> bool:
    return weight.shape[0] * weight.shape[1] <= THIN_PAIRS


def _room(purpose: str, values: int) -> Tensor:
    """Scratch that this thread's next call reuses, as fresh pages can outlast the products."""
    kept = vars(_scratch)
    if (room := kept.get(purpose)) is None or len(room) < values:
        with torch.inference_mode(False):
            room = torch.empty(values, dtype=torch.float32, device="cpu")
        if values <= MOST_KEPT_VALUES:
            kept[purpose] = room
    return room[:values]


def _tiles(x: Tensor, transform: Transform, first_row: int, count: int) -> Tensor:
    # The extra cache line keeps the 121 streams from sharing one cache set.
    strides = (count * x.shape[1] + 16, x.shape[1], 1)
    room = _room(transform.name, PRODUCTS * strides[0])
    tiles = room.as_strided((PRODUCTS, count, x.shape[1]), strides)
    launch("to_tiles", x, transform, first_row, tiles)
    return tiles


def _chunks(x: Tensor, out_channels: int) -> Iterator[tuple[int, int]]:
    """Each chunk's first row of tiles, and its number of tiles."""
    n, channels, height, width = x.shape
    rows, across = n * math.ceil(height / 4), math.ceil(width / 4)
    wanted = max(LEAST_TILES, CHUNK_VALUES // (PRODUCTS * max(channels, out_channels)))
    step = math.ceil(wanted / max(1, across))
    return ((row, min(step, rows - row) * across) for row in range(0, rows, step))


def _convolve(out: Tensor, x: Tensor, filters: Tensor, bias: Tensor | None) -> None:
    for row, count in _chunks(x, out.shape[1]):
        # With `out`, autocast can't change the type that the kernel goes on to read.
        shape = PRODUCTS, count, out.shape[1]
        products = _room("products", math.prod(shape)).view(shape)
        torch.bmm(_tiles(x, Transform.INPUT, row, count), filters, out=products)
        launch("from_tiles", products, Transform.OUTPUT, bias, row, out)


def _check(x: Tensor, weight: Tensor, bias: Tensor) -> None:
    check_map(x)
    if x.dtype != torch.float32 or x.is_cuda:
        raise TypeError(f"this kernel takes float32 on the CPU, got {x.dtype} on {x.device}")
    check_beside(x, weight, (weight.shape[0], x.shape[1], 7, 7), "weight")
    check_beside(x, bias, weight.shape[:1], "bias")


def _allocate(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    _check(x, weight, bias)
    return empty_map(x, weight.shape[0])


def _fill(out: Tensor, x: Tensor, weight: Tensor, bias: Tensor) -> None:
    (_fill_directly if _is_thin(weight) else _fill_by_winograd)(out, x, weight, bias)


def _fill_directly(out: Tensor, x: Tensor, weight: Tensor, bias: Tensor) -> None:
    launch("thin_conv", x, weight, bias, out)


def _fill_by_winograd(out: Tensor, x: Tensor, weight: Tensor, bias: Tensor) -> None:
    _convolve(out, x, _tiles(weight, Transform.FILTER, 0, len(weight)).mT, bias[None])


def _allocate_gradients(
    grad: Tensor, x: Tensor, weight: Tensor, bias: Tensor
) -> tuple[Tensor, ...]:
    _check(x, weight, bias)
    check_beside(x, grad, (x.shape[0], weight.shape[0], *x.shape[2:]), "grad")
    return empty_map(x), empty_map(weight)


def _fill_gradients(
    out: tuple[Tensor, Tensor], grad: Tensor, x: Tensor, weight: Tensor, bias: Tensor
) -> None:
    grad_x, grad_weight = out
    if _is_thin(weight):
        launch("thin_conv", grad, weight.flip(2, 3).transpose(0, 1), None, grad_x)
        per_image = x.new_zeros(x.shape[0], *weight.shape)
        launch("thin_conv_filter_gradient", grad, x, per_image.flatten(1, 2))
        grad_weight.copy_(per_image.sum(0))
        return
    _convolve(grad_x, grad, _tiles(weight, Transform.FLIPPED_FILTER, 0, len(weight)), None)
    total = x.new_zeros(PRODUCTS, *weight.shape[:2])
    for chunk in _chunks(x, grad.shape[1]):
        errors = _tiles(grad, Transform.OUTPUT, *chunk)
        total.baddbmm_(errors.mT, _tiles(x, Transform.INPUT, *chunk))
    launch("from_tiles", total, Transform.FILTER, None, 0, grad_weight)


_conv = define("_conv7x7(Tensor x, Tensor weight, Tensor bias) -> Tensor", _allocate, _fill)
_conv_backward = define(
    "_conv7x7_backward(Tensor grad, Tensor x, Tensor weight, Tensor bias) -> (Tensor, Tensor)",
    _allocate_gradients,
    _fill_gradients,
)
register_gradient(
    _conv,
    lambda grads, *args: [*_conv_backward(*grads, *args), grads[0].sum((0, 2, 3))],
    reference.conv7x7,
)
register_batching(_conv)

"""References of the ops inside the attention blocks."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from usvs_ext.reference.layers import conv7x7

MOST_TOP_K = 3840
"""TensorRT's limit."""


def mean_max_median_pool(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Mean, max and lower median of each plane."""
    return x.mean((2, 3), keepdim=True), x.amax((2, 3), keepdim=True), median_pool(x)


def median_pool(x: Tensor) -> Tensor:
    """The lower median, whose gradient is shared evenly among the cells equal to it."""
    if torch.onnx.is_in_onnx_export():
        return median_by_top_k(x)
    cells = x.flatten(2)
    median = cells.detach().sort().values[..., (cells.shape[2] - 1) // 2, None]
    chosen = (cells == median) | cells.isnan()
    return torch.where(chosen, cells, -torch.inf).amax(2)[..., None, None]


def median_by_top_k(x: Tensor) -> Tensor:
    """The same values for ONNX, which has TopK but no median."""
    cells = x.flatten(2)
    rank = (cells.shape[2] + 1) // 2
    while isinstance(rank, int) and rank > MOST_TOP_K:  # a size that is left open isn't an int
        rank -= MOST_TOP_K
        cells = cells.scatter(2, cells.topk(MOST_TOP_K, largest=False).indices, torch.inf)
    lowest = cells.topk(rank, largest=False).values  # sorted, as TensorRT requires
    return lowest.amax(2, keepdim=True).unsqueeze(3)


def channel_shuffle(x: Tensor, groups: int) -> Tensor:
    """Output channel ``groups·j + g`` is input channel ``g·C/groups + j``."""
    n, c, h, w = x.shape
    return x.reshape(n, groups, c // groups, h, w).transpose(1, 2).reshape(n, c, h, w)


def shuffle_gate(x: Tensor, logits: Tensor, groups: int = 1) -> Tensor:
    """A sigmoid gate, then the shuffle."""
    return channel_shuffle(x * logits.sigmoid(), groups)


def shuffle_spatial_attention(
    x: Tensor, weight1: Tensor, bias1: Tensor, weight2: Tensor, bias2: Tensor, groups: int = 4
) -> Tensor:
    """GCSA's shuffle and spatial attention, with BatchNorm folded into the convolutions."""
    s = channel_shuffle(x, groups)
    return s * conv7x7(conv7x7(s, weight1, bias1).relu(), weight2, bias2).sigmoid()


def depthwise_cross(x: Tensor, filters: Tensor) -> Tensor:
    """MECS's depthwise 5×5, then the sum of a depthwise 1×21 and 21×1 of that."""
    c = filters.shape[0]
    square, square_bias, row, column, bias = filters.split([25, 1, 21, 21, 1], dim=1)
    local = F.conv2d(x, square.reshape(c, 1, 5, 5), square_bias.flatten(), padding=2, groups=c)
    along = F.conv2d(local, row.reshape(c, 1, 1, 21), bias.flatten(), padding=(0, 10), groups=c)
    return along + F.conv2d(local, column.reshape(c, 1, 21, 1), padding=(10, 0), groups=c)


def axis_pool(x: Tensor, depths: Sequence[int]) -> tuple[Tensor, ...]:
    """For each of the axes C, H and W, the last ``depth`` of its max and its mean."""

    def over(axis: int, depth: int) -> Tensor:
        if depth == 0:
            return x.narrow(axis, 0, 0).movedim(axis, 1).clone()
        return torch.stack([x.amax(axis), x.mean(axis)] if depth == 2 else [x.mean(axis)], dim=1)

    return tuple(over(axis, depth) for axis, depth in enumerate(depths, start=1))


def axis_gate(x: Tensor, of_c: Tensor, of_h: Tensor, of_w: Tensor, product: bool) -> Tensor:
    """``x`` times the product of the gates that aren't empty, or the mean of all three."""
    gates = [g.movedim(1, axis) for axis, g in enumerate((of_c, of_h, of_w), 1) if g.shape[1]]
    return math.prod(gates, start=x) if product else x * ((gates[0] + gates[1] + gates[2]) / 3)

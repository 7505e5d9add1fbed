"""Twins of the ops inside the attention blocks."""

import torch
import torch.nn.functional as F
from torch import Tensor


def mean_max_median_pool(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Mean, max and lower median of each plane."""
    return x.mean((2, 3), keepdim=True), x.amax((2, 3), keepdim=True), median_pool(x)


def median_pool(x: Tensor) -> Tensor:
    """The lower median, whose gradient is shared evenly among the cells equal to it."""
    cells = x.flatten(2)
    if torch.onnx.is_in_onnx_export():  # which has TopK but no median
        lower_half = cells.topk((cells.shape[2] + 1) // 2, largest=False).values
        return lower_half[..., -1:].unsqueeze(3)
    median = cells.detach().sort().values[..., (cells.shape[2] - 1) // 2, None]
    chosen = (cells == median) | cells.isnan()
    return torch.where(chosen, cells, -torch.inf).amax(2)[..., None, None]


def channel_shuffle(x: Tensor, groups: int) -> Tensor:
    """Output channel ``groups·j + g`` is input channel ``g·C/groups + j``."""
    n, c, h, w = x.shape
    return x.reshape(n, groups, c // groups, h, w).transpose(1, 2).reshape(n, c, h, w)


def shuffle_gate(x: Tensor, logits: Tensor, groups: int = 1) -> Tensor:
    """A sigmoid gate, then the shuffle."""
    return channel_shuffle(x * logits.sigmoid(), groups)


def conv7x7(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """A dense convolution that keeps the map's size."""
    return F.conv2d(x, weight, bias, padding=3)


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

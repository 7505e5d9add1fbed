"""Coordinate attention (Hou, Zhou and Feng, 2021)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from usvs_ext import ops
from usvs_ext.nn.hooks import fixed_statistics, has_hooks, weights_and_biases
from usvs_ext.nn.layers import pointwise
from usvs_ext.ops.axis import pool_for_gating
from usvs_ext.ops.whole_block import is_plain_inference, layers_fit, run_whole_block


class CoordAttention(nn.Module):
    """Gates each channel by row and by column, from the means along the other direction.

    Args:
        channels: Of the (N, C, H, W) input and output.
        reduction: By how much the hidden layer is narrower.
    """

    def __init__(self, channels: int, reduction: int = 32) -> None:
        super().__init__()
        hidden = max(8, channels // reduction)
        self.conv1 = nn.Conv2d(channels, hidden, 1)
        self.bn1 = nn.BatchNorm2d(hidden)
        self.conv_h = nn.Conv2d(hidden, channels, 1)
        self.conv_w = nn.Conv2d(hidden, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        if (y := self._in_one_call(x)) is not None:
            return y
        x, no_gate, by_column, by_row = pool_for_gating(x, (0, 1, 1))
        means = torch.cat([by_row, by_column], dim=3).transpose(1, 2)  # (N, C, 1, H + W)
        hidden = F.hardswish(self.bn1(pointwise(means, self.conv1)))
        rows, columns = hidden.split(list(x.shape[2:]), dim=3)
        row_gate = pointwise(rows, self.conv_h).sigmoid().transpose(1, 2)
        column_gate = pointwise(columns, self.conv_w).sigmoid().transpose(1, 2)
        return ops.axis_gate(x, no_gate, column_gate, row_gate, product=True)

    def _in_one_call(self, x: Tensor) -> Tensor | None:
        if not is_plain_inference(x, gpu=False):
            return None
        first, norm, rows, columns = self.conv1, self.bn1, self.conv_h, self.conv_w
        statistics = fixed_statistics(norm)
        if statistics[0] is None or has_hooks(first, rows, columns):
            return None
        layers = *weights_and_biases(first), *statistics, *weights_and_biases(rows, columns)
        c, hidden = x.shape[1], len(statistics[0])
        shapes = (hidden, c, 1, 1), *[(hidden,)] * 5, *[(c, hidden, 1, 1), (c,)] * 2
        if not layers_fit(x, layers, shapes):
            return None
        return run_whole_block("coordinate_attention", x, layers, norm.eps)

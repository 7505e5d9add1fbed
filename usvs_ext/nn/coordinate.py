"""Coordinate attention (Hou, Zhou and Feng, 2021)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from usvs_ext import ops
from usvs_ext.nn.layers import pointwise


class CoordAttention(nn.Module):
    """Gates each channel by row and by column, from the means along the other direction."""

    def __init__(self, channels: int, reduction: int = 32) -> None:
        super().__init__()
        hidden = max(8, channels // reduction)
        self.conv1 = nn.Conv2d(channels, hidden, 1)
        self.bn1 = nn.BatchNorm2d(hidden)
        self.conv_h = nn.Conv2d(hidden, channels, 1)
        self.conv_w = nn.Conv2d(hidden, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        no_gate, by_column, by_row = ops.axis_pool(x, (0, 1, 1))
        means = torch.cat([by_row, by_column], dim=3).transpose(1, 2)  # (N, C, 1, H + W)
        hidden = F.hardswish(self.bn1(pointwise(means, self.conv1)))
        rows, columns = hidden.split(list(x.shape[2:]), dim=3)
        row_gate = pointwise(rows, self.conv_h).sigmoid().transpose(1, 2)
        column_gate = pointwise(columns, self.conv_w).sigmoid().transpose(1, 2)
        return ops.axis_gate(x, no_gate, column_gate, row_gate, product=True)

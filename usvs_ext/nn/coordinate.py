"""Coordinate attention (Hou, Zhou and Feng, 2021)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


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
        means = torch.cat([x.mean(3), x.mean(2)], dim=2).unsqueeze(3)
        rows, columns = F.hardswish(self.bn1(self.conv1(means))).split(list(x.shape[2:]), dim=2)
        return x * self.conv_h(rows).sigmoid() * self.conv_w(columns).sigmoid().transpose(2, 3)

"""The convolutions that the blocks are built from."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from usvs_ext import ops
from usvs_ext.ops.tensors import is_channels_last


class CBL(nn.Sequential):
    """Convolution, BatchNorm, ReLU. Keeps the map's size."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int = 1,
        dilation: int = 1,
        groups: int = 1,
    ) -> None:
        padding = dilation * (kernel_size // 2)
        super().__init__(
            nn.Conv2d(in_channels, out_channels, kernel_size, 1, padding, dilation, groups, False),
            nn.BatchNorm2d(out_channels),
            nn.ReLU(inplace=True),
        )


class SeparableCBL(nn.Sequential):
    """A depthwise 3×3 CBL followed by a pointwise one."""

    def __init__(self, in_channels: int, out_channels: int, dilation: int = 1) -> None:
        super().__init__(
            CBL(in_channels, in_channels, 3, dilation, groups=in_channels),
            CBL(in_channels, out_channels),
        )


class Conv7x7(nn.Conv2d):
    """A dense 7×7 convolution that keeps the map's size, on ``ops.conv7x7``."""

    bias: nn.Parameter

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(in_channels, out_channels, 7, padding=3)

    def forward(self, x: Tensor) -> Tensor:
        return ops.conv7x7(x, self.weight, self.bias)


def pointwise(x: Tensor, layer: Any) -> Tensor:
    """A Linear or 1×1 convolution at every pixel, as one matrix product in the layout of ``x``."""
    weight = layer.weight.flatten(1)
    if is_channels_last(x):
        return F.linear(x.permute(0, 2, 3, 1), weight, layer.bias).permute(0, 3, 1, 2)
    stacked = weight.expand(x.shape[0], -1, -1)
    return torch.baddbmm(layer.bias[:, None], stacked, x.flatten(2)).unflatten(2, x.shape[2:])

"""The convolutions that the blocks are built from."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from usvs_ext import ops
from usvs_ext.nn.hooks import has_hooks
from usvs_ext.nn.norm import NormAct
from usvs_ext.ops.launch import must_be_plain
from usvs_ext.ops.tensors import is_channels_last


class CBL(nn.Sequential):
    """A 1×1 convolution, BatchNorm and ReLU."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(nn.Conv2d(in_channels, out_channels, 1, bias=False), _norm(out_channels))


class SeparableCBL(nn.Sequential):
    """A depthwise 3×3, BatchNorm and ReLU, then a ``CBL``."""

    def __init__(self, in_channels: int, out_channels: int, dilation: int = 1) -> None:
        depthwise = Depthwise3x3(in_channels, dilation=dilation)
        super().__init__(depthwise, _norm(in_channels), CBL(in_channels, out_channels))


def _norm(channels: int) -> NormAct:
    return NormAct(nn.BatchNorm2d(channels), nn.ReLU(inplace=True))


class Depthwise3x3(nn.Conv2d):
    """A depthwise 3×3 convolution with no bias, on ``ops.depthwise3x3``."""

    def __init__(self, channels: int, stride: int = 1, dilation: int = 1) -> None:
        super().__init__(channels, channels, 3, stride, dilation, dilation, channels, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return ops.depthwise3x3(x, self.weight, self.bias, self.stride[0], self.dilation[0])


class Conv7x7(nn.Conv2d):
    """A dense 7×7 convolution that keeps the map's size, on ``ops.conv7x7``."""

    def __init__(self, in_channels: int, out_channels: int, bias: bool = True) -> None:
        super().__init__(in_channels, out_channels, 7, padding=3, bias=bias)

    def forward(self, x: Tensor) -> Tensor:
        return ops.conv7x7(x, self.weight, self.bias)


def pointwise(x: Tensor, layer: Any) -> Tensor:
    """A Linear or 1×1 convolution at every pixel, as one matrix product in the layout of ``x``."""
    if has_hooks(layer) or must_be_plain():
        return (
            layer(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
            if isinstance(layer, nn.Linear)
            else layer(x)
        )
    weight = layer.weight.flatten(1)
    if is_channels_last(x):
        return F.linear(x.permute(0, 2, 3, 1), weight, layer.bias).permute(0, 3, 1, 2)
    stacked = weight.expand(x.shape[0], -1, -1)
    return torch.baddbmm(layer.bias[:, None], stacked, x.flatten(2)).unflatten(2, x.shape[2:])

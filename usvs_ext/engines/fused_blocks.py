"""USVS-Net's blocks made of fused layers. Maps that would be joined are written side by side."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from usvs_ext.engines.fused_layers import Chain, new_map, upsample_into
from usvs_ext.models.compact import height_ramp
from usvs_ext.nn import SE
from usvs_ext.nn.gcsa import GROUPS


class Residual(nn.Module):
    """Layers whose last convolution also adds their input."""

    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.layers = Chain(*layers)

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x, plus=x)


class FusedFactoredGCSA(nn.Module):
    """The compact network's GCSA. Its shuffle and both gates are part of its convolutions."""

    def __init__(self, block: Any) -> None:
        super().__init__()
        self.channel = Chain(block.channel_attention, nn.Sigmoid())
        self.spatial = Chain(block.spatial_attention, nn.Sigmoid())

    def forward(self, x: Tensor) -> Tensor:
        shuffled = self.channel(x, times=x, groups=GROUPS)
        return self.spatial(shuffled, times=shuffled)


class FusedCoordAttention(nn.Module):
    """Coordinate attention, with the rows' means and the columns' in one strip."""

    def __init__(self, block: Any) -> None:
        super().__init__()
        self.shared = Chain(fuse_conv_bn_eval(block.conv1, block.bn1), nn.Hardswish())
        self.rows = Chain(block.conv_h, nn.Sigmoid())
        self.columns = Chain(block.conv_w, nn.Sigmoid())

    def forward(self, x: Tensor) -> Tensor:
        _, channels, height, width = x.shape
        means = new_map(x, channels, (1, height + width))
        torch.mean(x, 3, keepdim=True, out=means[..., :height].mT)
        torch.mean(x, 2, keepdim=True, out=means[..., height:])
        rows, columns = self.shared(means).split([height, width], dim=3)
        return x * self.rows(rows).mT * self.columns(columns)


class FusedGatedDecoder(nn.Module):
    """``models.usvs_net.GatedDecoder``."""

    def __init__(self, decoder: Any) -> None:
        super().__init__()
        self.width = decoder.low[0].out_channels
        self.low, self.fuse = Chain(decoder.low), Chain(decoder.fuse)
        self.gate = Chain(decoder.gate, nn.Sigmoid())
        self.attention, cse = decoder.attention, decoder.cse
        self.is_squeeze = isinstance(cse, SE)
        self.cse = Chain(cse.fc1, cse.act, cse.fc2, nn.Sigmoid()) if self.is_squeeze else cse

    def forward(self, fine: Tensor, coarse: Tensor) -> Tensor:
        maps = new_map(fine, 4 * self.width)
        excited, low, gated, deep = maps.chunk(4, dim=1)
        self.low(fine, out=low)
        upsample_into(deep, coarse)
        if self.is_squeeze:
            torch.mul(deep, self.cse(deep.mean((2, 3), keepdim=True)), out=excited)
        else:
            excited.copy_(self.cse(deep))
        self.gate(maps[:, : 2 * self.width], times=low, out=gated)
        return self.attention(self.fuse(maps[:, self.width :], plus=low))


class FusedSteppedDecoder(nn.Module):
    """``models.compact.SteppedDecoder``."""

    def __init__(self, decoder: Any) -> None:
        super().__init__()
        self.slope = decoder.slope
        residuals = (Residual(layer) for layer in decoder.context)
        self.step = Chain(decoder.join, *residuals, decoder.narrow)
        self.last = FusedGatedDecoder(decoder.last)
        self._ramps: dict[int, Tensor] = {}

    def forward(self, low: Tensor, middle: Tensor, deep: Tensor) -> Tensor:
        if (height := deep.shape[2]) not in self._ramps:
            self._ramps[height] = height_ramp(self.slope, deep)
        joined = new_map(middle, middle.shape[1] + deep.shape[1])
        joined[:, : middle.shape[1]] = middle
        upsample_into(joined[:, middle.shape[1] :], deep + self._ramps[height])
        return self.last(low, self.step(joined))

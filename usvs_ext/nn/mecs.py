"""MECS, the median-enhanced channel and spatial attention of the USVS-Net paper."""

import functools
from collections.abc import Iterable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from usvs_ext import ops
from usvs_ext.nn.hooks import has_hooks, weights_and_biases
from usvs_ext.nn.layers import pointwise
from usvs_ext.ops.whole_block import is_plain_inference, layers_fit, run_whole_block

STRIPS = ((1, 7), (7, 1), (1, 11), (11, 1), (1, 21), (21, 1))
MOST_FUSED_HIDDEN = 256
"""``kMostMecsHidden`` of csrc/mecs/mecs.h."""
MOST_FUSED_PRODUCTS = 1 << 29
"""With more multiplications in the 1×1, cuBLAS saves more time than fewer launches do."""


class MedianChannelGate(nn.Module):
    """σ(MLP(mean)) + σ(MLP(max)) + σ(MLP(median)) for each channel, as (N, C, 1, 1)."""

    def __init__(self, channels: int, reduction: int = 4) -> None:
        super().__init__()
        self.fc1 = nn.Conv2d(channels, max(1, channels // reduction), 1)
        self.fc2 = nn.Conv2d(max(1, channels // reduction), channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.from_pooled(ops.mean_max_median_pool(x))

    def from_pooled(self, pooled: tuple[Tensor, Tensor, Tensor]) -> Tensor:
        """The gate for a map's mean, max and median, which are (N, C, 1, 1) each."""
        fc1, fc2 = self.fc1, self.fc2
        if has_hooks(fc1, fc2):
            a, b, c = (fc2(fc1(p).relu()).sigmoid() for p in pooled)
            return a + b + c
        hidden = F.linear(torch.cat(pooled).flatten(1), fc1.weight.flatten(1), fc1.bias).relu()
        gates = F.linear(hidden, fc2.weight.flatten(1), fc2.bias).sigmoid()
        return gates.view(3, *pooled[0].shape).sum(0, dtype=gates.dtype)


def _depthwise(channels: int, size: tuple[int, int]) -> nn.Conv2d:
    padding = (size[0] // 2, size[1] // 2)
    return nn.Conv2d(channels, channels, size, padding=padding, groups=channels)


def _strips(channels: int) -> nn.ModuleList:
    return nn.ModuleList(_depthwise(channels, size) for size in STRIPS)


def cross_filters(local: Any, strips: Iterable[Any]) -> Tensor:
    """The 5×5, and the six strips added up to one cross, as ``ops.depthwise_cross`` takes them."""
    row7, column7, row11, column11, row21, column21 = (s.weight.flatten(1) for s in strips)
    gap7, gap11 = row7.new_zeros(row7.shape), row7.new_zeros(row7.shape[0], 5)
    short = gap7, row7, gap7, gap7, column7, gap7
    middle = gap11, row11, gap11, gap11, column11, gap11
    cross = torch.cat(short, 1) + torch.cat(middle, 1) + torch.cat([row21, column21], 1)
    bias = torch.stack([strip.bias for strip in strips], 1).sum(1, True, dtype=cross.dtype)
    return torch.cat([local.weight.flatten(1), local.bias.unsqueeze(1), cross, bias], 1)


def _attend(
    x: Tensor, gate: nn.Module, local: nn.Conv2d, strips: nn.ModuleList, project: nn.Conv2d
) -> Tensor:
    if (y := _in_one_call(x, gate, local, strips, project)) is not None:
        return y
    a = x * gate(x)
    if has_hooks(local, *strips):
        near = local(a)
        spread = functools.reduce(torch.add, (strip(near) for strip in strips))
    else:
        spread = ops.depthwise_cross(a, cross_filters(local, strips))
    return pointwise(spread, project) * a


def _in_one_call(
    x: Tensor, gate: nn.Module, local: nn.Conv2d, strips: nn.ModuleList, project: nn.Conv2d
) -> Tensor | None:
    if type(gate) is not MedianChannelGate or not is_plain_inference(x, gpu=True):
        return None
    convolutions = gate.fc1, gate.fc2, local, *strips, project
    c, hidden = x.shape[1], convolutions[0].out_channels
    if hidden > MOST_FUSED_HIDDEN or x.numel() * c > MOST_FUSED_PRODUCTS:
        return None
    layers, shapes = tuple(weights_and_biases(*convolutions)), _layer_shapes(c, hidden)
    if has_hooks(gate, *convolutions) or len(layers) != len(shapes):
        return None
    return run_whole_block("mecs", x, layers) if layers_fit(x, layers, shapes) else None


@functools.cache
def _layer_shapes(c: int, hidden: int) -> list[tuple[int, ...]]:
    depthwise = [(c, 1, *size) for size in ((5, 5), *STRIPS)]
    weights = (hidden, c, 1, 1), (c, hidden, 1, 1), *depthwise, (c, c, 1, 1)
    return [shape for weight in weights for shape in (weight, weight[:1])]


class MECS(nn.Module):
    """MECS as the paper defines it.

    It maps (N, C, H, W) to the same shape. Its output is not bounded, and grows as the square of
    its input, so ten in a row give NaN: put a normalisation between them.

    Args:
        channels: C.
        reduction: The MLP has C / reduction hidden channels.
    """

    def __init__(self, channels: int, reduction: int = 4) -> None:
        super().__init__()
        self.gate = MedianChannelGate(channels, reduction)
        self.local = _depthwise(channels, (5, 5))
        self.strips = _strips(channels)
        self.project = nn.Conv2d(channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        return _attend(x, self.gate, self.local, self.strips, self.project)


class MECSBlock(nn.Module):
    """The widely circulated variant of MECS, with its constructor and checkpoint keys.

    It maps (N, C, H, W) to the same shape. It applies its one 1×1 convolution three times: before,
    inside and after the attention. Like that of ``MECS``, its output is not bounded.

    Args:
        in_channels: C.
        out_channels: Must be C too.
        channel_attention_reduce: The MLP has C / this hidden channels.
    """

    def __init__(
        self, in_channels: int, out_channels: int, channel_attention_reduce: int = 4
    ) -> None:
        super().__init__()
        if in_channels != out_channels:
            raise ValueError(
                f"in_channels ({in_channels}) and out_channels ({out_channels}) must be equal"
            )
        self.channel_attention = MedianChannelGate(in_channels, channel_attention_reduce)
        self.initial_depth_conv = _depthwise(in_channels, (5, 5))
        self.depth_convs = _strips(in_channels)
        self.pointwise_conv = nn.Conv2d(in_channels, in_channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        mix = self.pointwise_conv
        x = F.gelu(pointwise(x, mix))
        y = _attend(x, self.channel_attention, self.initial_depth_conv, self.depth_convs, mix)
        return pointwise(y, mix)

"""Frozen convolutions that do what follows them in the same CUDA launch. See csrc/layers/.

Maps are float16. The kernels trust their arguments, so these are only for ``engines.fusion``.
"""

import math
from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from usvs_ext import native
from usvs_ext.nn.norm import CLAMPS
from usvs_ext.ops.launch import launch
from usvs_ext.ops.tensors import as_pixel_rows

PACK = 8
"""The depthwise and resizing kernels take channels in eights."""


def new_map(like: Tensor, channels: int, size: Sequence[int] | None = None) -> Tensor:
    """An empty channels-last map, by default of the size of ``like``."""
    height, width = size or like.shape[2:]
    return like.new_empty(like.shape[0], height, width, channels).permute(0, 3, 1, 2)


def upsample_into(out: Tensor, x: Tensor) -> None:
    """``models.network.upsample``, written to some channels of a wider map."""
    launch("upsample", as_pixel_rows(x), out)


class FusedLayer(nn.Module):
    """A convolution and a clamp. Its weights are laid out once, as its kernel reads them."""

    weight: Tensor
    bias: Tensor | None

    def __init__(self, weight: Tensor, bias: Tensor | None, stride: int, dilation: int) -> None:
        super().__init__()
        self.register_buffer("weight", weight.permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2))
        self.register_buffer("bias", bias)
        self.stride, self.dilation = stride, dilation
        self.clamp, self.sigmoid = (-math.inf, math.inf), False

    def absorb(self, activation: nn.Module) -> bool:
        """Take on the activation that comes next, if the kernel can."""
        if type(activation) not in CLAMPS or self.sigmoid:
            return False
        low, high = CLAMPS[type(activation)]
        self.clamp = max(low, self.clamp[0]), min(high, self.clamp[1])
        return True

    def _settings(self, groups: int = 1) -> Any:
        return native._C.LayerSettings(
            self.stride, self.dilation, *self.clamp, self.sigmoid, groups
        )

    def _new_result(self, x: Tensor, channels: int) -> Tensor:
        return new_map(x, channels, [math.ceil(side / self.stride) for side in x.shape[2:]])


class FusedDepthwise(FusedLayer):
    """A depthwise 3×3."""

    def __init__(self, conv: Any) -> None:
        weight, bias = conv.weight.transpose(0, 1), conv.bias[None]
        super().__init__(weight, bias, conv.stride[0], conv.dilation[0])

    def forward(self, x: Tensor) -> Tensor:
        out = self._new_result(x, x.shape[1])
        launch("depthwise_layer", as_pixel_rows(x), self.weight, self.bias, self._settings(), out)
        return out


class FusedDense(FusedLayer):
    """A dense convolution, or a ``Linear`` at every pixel."""

    def __init__(self, layer: Any) -> None:
        if isinstance(layer, nn.Linear):
            super().__init__(layer.weight[..., None, None], layer.bias, 1, 1)
        else:
            super().__init__(layer.weight, layer.bias, layer.stride[0], layer.dilation[0])

    def absorb(self, activation: nn.Module) -> bool:
        if type(activation) is nn.Sigmoid and not self.sigmoid:
            self.sigmoid = True
            return True
        return super().absorb(activation)

    def forward(
        self,
        x: Tensor,
        times: Tensor | None = None,
        groups: int = 1,
        plus: Tensor | None = None,
        out: Tensor | None = None,
    ) -> Tensor:
        """``channel_shuffle(layer(x) * times, groups) + plus``."""
        if out is None:
            out = self._new_result(x, len(self.weight))
        operands = times, None, plus
        launch("dense_layer", x, self.weight, self.bias, self._settings(groups), operands, out)
        return out


def fuse_layer(layer: nn.Module) -> FusedLayer | None:
    """The fused form of a convolution that is padded by its reach, if it has one."""
    if not isinstance(layer, nn.Conv2d) or layer.padding_mode != "zeros":
        return None
    (stride, _), (dilation, _), sides = layer.stride, layer.dilation, layer.kernel_size
    if not (
        (layer.stride, layer.dilation) == ((stride, stride), (dilation, dilation))
        and all(side % 2 for side in sides)
        and layer.padding == tuple(side // 2 * dilation for side in sides)
    ):
        return None
    if layer.groups == 1:
        return FusedDense(layer)
    is_depthwise = layer.groups == layer.in_channels == layer.out_channels and sides == (3, 3)
    if is_depthwise and layer.groups % PACK == 0 and layer.bias is not None:
        return FusedDepthwise(layer)
    return None


class Chain(nn.Module):
    """Layers in turn, each fused where it can be. The last one takes ``FusedDense``'s options."""

    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        steps: list[nn.Module] = []
        for layer in _flattened(layers):
            if not (steps and isinstance(steps[-1], FusedLayer) and steps[-1].absorb(layer)):
                is_linear = isinstance(layer, nn.Linear)
                steps.append(FusedDense(layer) if is_linear else fuse_layer(layer) or layer)
        self.body, self.last = nn.Sequential(*steps[:-1]), steps[-1]

    def forward(self, x: Tensor, **options: Any) -> Tensor:
        return self.last(self.body(x), **options)


def _flattened(layers: Any) -> list[nn.Module]:
    flat = []
    for layer in layers:
        if type(layer).forward is nn.Sequential.forward:
            flat += _flattened(layer)
        elif not isinstance(layer, nn.Identity):
            flat.append(layer)
    return flat

"""GCSA, the global channel-spatial attention of the USVS-Net paper."""

from typing import Any

from torch import Tensor, nn

from usvs_ext import ops
from usvs_ext.nn.layers import Conv7x7, pointwise
from usvs_ext.nn.norm import norm_act

GROUPS = 4


class GCSA(nn.Module):
    """GCSA, with the circulated module's constructor and checkpoint keys.

    The output has the input's shape, and its channels stay shuffled.
    """

    def __init__(self, in_channels: int, rate: int = 4) -> None:
        super().__init__()
        if in_channels % GROUPS:
            raise ValueError(f"{in_channels} channels can't be divided into {GROUPS} groups")
        hidden = max(1, int(in_channels / rate))
        self.channel_attention = nn.Sequential(
            nn.Linear(in_channels, hidden), nn.ReLU(inplace=True), nn.Linear(hidden, in_channels)
        )
        self.spatial_attention = nn.Sequential(
            Conv7x7(in_channels, hidden),
            nn.BatchNorm2d(hidden),
            nn.ReLU(inplace=True),
            Conv7x7(hidden, in_channels),
            nn.BatchNorm2d(in_channels),
        )

    def forward(self, x: Tensor) -> Tensor:
        squeeze, relu, expand = self.channel_attention
        logits = pointwise(relu(pointwise(x, squeeze)), expand)
        layers: list[Any] = list(self.spatial_attention)
        first, norm, act, second, last_norm = layers
        if isinstance(norm, nn.Identity) and isinstance(first, Conv7x7):  # after fold_for_inference
            filters: Any = first.weight, first.bias, second.weight, second.bias
            return ops.shuffle_spatial_attention(ops.shuffle_gate(x, logits), *filters)
        s = ops.shuffle_gate(x, logits, GROUPS)
        hidden = norm_act(first(s), norm, act)
        return ops.shuffle_gate(s, norm_act(second(hidden), last_norm))

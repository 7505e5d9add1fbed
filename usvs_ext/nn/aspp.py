"""Atrous spatial pyramid pooling with MECS on its atrous branches."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from usvs_ext.nn.layers import CBL, SeparableCBL
from usvs_ext.nn.mecs import MECS


class MECSASPP(nn.Module):
    """A 1×1 branch, an image-pooling branch and one 3×3 branch with MECS for each rate.

    Args:
        in_channels: Of the (N, C, H, W) input.
        out_channels: Of each branch, and of the output.
        rates: The 3×3s' dilations.
        attention: Makes each 3×3 branch's block from its channel count.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int = 128,
        rates: Sequence[int] = (6, 12, 18),
        attention: Callable[[int], nn.Module] = MECS,
    ) -> None:
        super().__init__()
        self.branches = nn.ModuleList([CBL(in_channels, out_channels)])
        self.branches.extend(
            nn.Sequential(SeparableCBL(in_channels, out_channels, rate), attention(out_channels))
            for rate in rates
        )
        # No BatchNorm here: on a 1×1 map it would have one value a channel at batch size 1.
        self.pooled = nn.Sequential(
            nn.AdaptiveAvgPool2d(1), nn.Conv2d(in_channels, out_channels, 1), nn.ReLU(inplace=True)
        )
        self.project = CBL(out_channels * (len(rates) + 2), out_channels)

    def forward(self, x: Tensor) -> Tensor:
        maps = [branch(x) for branch in self.branches]
        # Filling a map like the others keeps their layout; an expanded view would make cat drop it.
        maps.append(torch.zeros_like(maps[0]) + self.pooled(x))
        return self.project(torch.cat(maps, dim=1))

"""Triplet attention (Misra, Nalamada, Arasanipalai and Hou, 2021)."""

from torch import Tensor, nn

from usvs_ext import ops
from usvs_ext.nn.layers import Conv7x7
from usvs_ext.ops.axis import pool_for_gating


class TripletAttention(nn.Module):
    """Averages three gates, each made from the max and mean over one of the axes C, H and W."""

    def __init__(self) -> None:
        super().__init__()
        self.gates = nn.ModuleList(
            nn.Sequential(Conv7x7(2, 1, bias=False), nn.BatchNorm2d(1)) for _ in "CHW"
        )

    def forward(self, x: Tensor) -> Tensor:
        x, *pooled = pool_for_gating(x, (2, 2, 2))
        of_c, of_h, of_w = (
            gate(side).sigmoid() for gate, side in zip(self.gates, pooled, strict=True)
        )
        return ops.axis_gate(x, of_c, of_h, of_w, product=False)

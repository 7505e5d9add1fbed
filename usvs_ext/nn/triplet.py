"""Triplet attention (Misra, Nalamada, Arasanipalai and Hou, 2021)."""

from typing import Any

from torch import Tensor, nn

from usvs_ext import ops
from usvs_ext.nn.hooks import fixed_statistics, has_hooks
from usvs_ext.nn.layers import Conv7x7
from usvs_ext.ops.axis import pool_for_gating
from usvs_ext.ops.whole_block import is_plain_inference, layers_fit, run_whole_block


class TripletAttention(nn.Module):
    """Averages three gates, each made from the max and mean over one of the axes C, H and W."""

    def __init__(self) -> None:
        super().__init__()
        self.gates = nn.ModuleList(
            nn.Sequential(Conv7x7(2, 1, bias=False), nn.BatchNorm2d(1)) for _ in "CHW"
        )

    def forward(self, x: Tensor) -> Tensor:
        if (y := self._in_one_call(x)) is not None:
            return y
        x, *pooled = pool_for_gating(x, (2, 2, 2))
        of_c, of_h, of_w = (
            gate(side).sigmoid() for gate, side in zip(self.gates, pooled, strict=True)
        )
        return ops.axis_gate(x, of_c, of_h, of_w, product=False)

    def _in_one_call(self, x: Tensor) -> Tensor | None:
        if not is_plain_inference(x, gpu=False):
            return None
        gates: Any = self.gates
        layers: list[Tensor | None] = []
        eps = None
        for gate in gates:
            conv, norm = gate
            statistics = fixed_statistics(norm)
            if statistics[0] is None or has_hooks(gate, conv) or eps not in (None, norm.eps):
                return None
            layers, eps = [*layers, conv.weight, *statistics], norm.eps
        if not layers_fit(x, tuple(layers), [(1, 2, 7, 7), *[(1,)] * 4] * 3):
            return None
        return run_whole_block("triplet_attention", x, tuple(layers), eps)

"""Triplet attention (Misra, Nalamada, Arasanipalai and Hou, 2021)."""

import torch
from torch import Tensor, nn


class TripletAttention(nn.Module):
    """Averages three gates, each made from the max and mean over one of the axes C, H and W."""

    def __init__(self) -> None:
        super().__init__()
        self.gates = nn.ModuleList(
            nn.Sequential(nn.Conv2d(2, 1, 7, padding=3, bias=False), nn.BatchNorm2d(1))
            for _ in "CHW"
        )

    def forward(self, x: Tensor) -> Tensor:
        g = [gate(torch.stack([x.amax(a), x.mean(a)], 1)).sigmoid().squeeze(1).unsqueeze(a) / 3 for a, gate in enumerate(self.gates, 1)]
        cl = torch.channels_last
        return x * (g[1].contiguous(memory_format=cl) + g[2].contiguous(memory_format=cl) + g[0])

"""The compact form of USVS-Net: narrower inverted residuals, and GCSA's 7×7s in factors."""

from typing import Any

import torch
from timm.models._efficientnet_blocks import InvertedResidual
from torch import Tensor, nn

from usvs_ext.core.errors import InputError
from usvs_ext.models.network import upsample
from usvs_ext.models.usvs_net import USVSNet
from usvs_ext.nn.layers import CBL, Depthwise3x3, SeparableCBL

HIDDEN = {16: 48, 24: 64, 32: 96, 64: 176, 96: 224, 160: 288}
"""For each of MobileNetV2's widths, the hidden channels kept, out of six times as many."""
DEEP_WIDTH, MIDDLE_WIDTH, RANK = 160, 48, 16


class Factored7x7(nn.Sequential):
    """A 7×7 convolution of low rank: a 7×1 to a few channels, then a 1×7."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(
            nn.Conv2d(in_channels, RANK, (7, 1), padding=(3, 0), bias=False),
            nn.Conv2d(RANK, out_channels, (1, 7), padding=(0, 3)),
        )


def height_ramp(slope: Tensor, like: Tensor) -> Tensor:
    """For each channel of a map, from minus its slope in the top row to its slope in the last."""
    rows = torch.linspace(-1, 1, like.shape[2], device=like.device)[:, None]
    return (slope * rows).to(like.dtype)


class SteppedDecoder(nn.Module):
    """Takes the deep map through stride 8 on its way to the paper's decoder.

    The stride-4 map is too shallow to tell a buoy from a glint, or a hull from its reflection, and
    the deep map too coarse to place either. This step is also told each cell's height in the frame.
    """

    def __init__(self, middle_channels: int, width: int, last: nn.Module) -> None:
        super().__init__()
        self.slope = nn.Parameter(torch.zeros(width, 1, 1))
        self.join = CBL(middle_channels + width, MIDDLE_WIDTH)
        self.context = nn.ModuleList(SeparableCBL(MIDDLE_WIDTH, MIDDLE_WIDTH, d) for d in (1, 3))
        self.narrow = SeparableCBL(MIDDLE_WIDTH, width)
        self.last = last

    def forward(self, low: Tensor, middle: Tensor, deep: Tensor) -> Tensor:
        deep = upsample(deep + height_ramp(self.slope, deep), middle.shape[2:])
        x = self.join(torch.cat([middle, deep], dim=1))
        for layer in self.context:
            x = x + layer(x)
        return self.last(low, self.narrow(x))


class CompactUSVSNet(USVSNet):
    """Its encoder's starting weights come from a trained ``USVSNet``: see ``training.pruning``.

    It has no triplet attention, which on a CPU would cost a tenth of the whole network.
    """

    fine_strides = (4, 8)
    pyramid_width = 64
    decoder_width = 32

    def __init__(
        self,
        num_classes: int = 3,
        pretrained: bool = False,
        encoder: str = "mobilenetv2",
    ) -> None:
        if pretrained or encoder != "mobilenetv2":
            raise InputError("the compact network is made from a trained USVS-Net on MobileNetV2")
        super().__init__(num_classes, False, encoder, triplet="off")

    def build_head(self, num_classes: int, switches: dict[str, str]) -> None:
        self.encoder.blocks[-1] = nn.Identity()  # which only doubles the width
        self.deep_channels = DEEP_WIDTH
        for block in list(self.encoder.modules()):
            if isinstance(block, InvertedResidual):
                _narrow(block)
        super().build_head(num_classes, switches)
        assert self.decoder
        middle = self.encoder.feature_info.channels()[1]
        self.decoder = SteppedDecoder(middle, self.decoder_width, self.decoder)
        layers: Any = self.neck.get_submodule("0.spatial_attention")
        for i in (0, 3):
            layers[i] = Factored7x7(layers[i].in_channels, layers[i].out_channels)


def _narrow(block: Any) -> None:
    hidden = HIDDEN[block.conv_pw.in_channels]
    block.conv_pw = nn.Conv2d(block.conv_pw.in_channels, hidden, 1, bias=False)
    block.conv_dw = Depthwise3x3(hidden, block.conv_dw.stride[0], block.conv_dw.dilation[0])
    block.conv_pwl = nn.Conv2d(hidden, block.conv_pwl.out_channels, 1, bias=False)
    block.bn1.norm, block.bn2.norm = nn.BatchNorm2d(hidden), nn.BatchNorm2d(hidden)

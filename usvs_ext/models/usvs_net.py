"""USVS-Net: a light DeepLabV3+ with attention in its neck and decoder."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from usvs_ext.models.encoder import create_encoder
from usvs_ext.nn import CSE, GCSA, MECSASPP, CoordAttention, TripletAttention
from usvs_ext.nn.layers import CBL, SeparableCBL

ASPP_WIDTH = 128
DECODER_WIDTH = 48


def upsample(x: Tensor, size: Sequence[int]) -> Tensor:
    """Bilinear resizing with pixel centres aligned, the rule that ``ops.recolor`` follows too."""
    return F.interpolate(x, size=tuple(size), mode="bilinear", align_corners=False)


class GatedDecoder(nn.Module):
    """Joins the deep map with the stride-4 one, which the deep map gates."""

    def __init__(self, low_channels: int, width: int) -> None:
        super().__init__()
        self.low = CBL(low_channels, width)
        self.cse = CSE(width)
        self.gate = CBL(2 * width, width)
        self.fuse = SeparableCBL(3 * width, width)
        self.attention = TripletAttention()

    def forward(self, low: Tensor, deep: Tensor) -> Tensor:
        low = self.low(low)
        deep = upsample(deep, low.shape[2:])
        gated = low * self.gate(torch.cat([self.cse(deep), low], dim=1)).sigmoid()
        return self.attention(self.fuse(torch.cat([low, gated, deep], dim=1)) + low)


class USVSNet(nn.Module):
    """Maps normalised (N, 3, H, W) pictures to (N, num_classes, H, W) logits."""

    def __init__(self, num_classes: int = 3, pretrained: bool = False) -> None:
        super().__init__()
        self.encoder = create_encoder(pretrained)
        low_channels, deep_channels = self.encoder.feature_info.channels()
        self.neck = nn.Sequential(
            GCSA(deep_channels),
            CoordAttention(deep_channels),
            MECSASPP(deep_channels, ASPP_WIDTH),
            SeparableCBL(ASPP_WIDTH, DECODER_WIDTH),
        )
        self.decoder = GatedDecoder(low_channels, DECODER_WIDTH)
        self.classifier = nn.Conv2d(DECODER_WIDTH, num_classes, 1)

    def scores(self, images: Tensor) -> Tensor:
        """The logits at stride 4, which is what ``ops.recolor`` takes."""
        low, deep = self.encoder(images.contiguous(memory_format=torch.channels_last))
        return self.classifier(self.decoder(low, self.neck(deep)))

    def forward(self, images: Tensor) -> Tensor:
        return upsample(self.scores(images).contiguous(), images.shape[2:])

"""The networks that the USVS-Net paper compares with."""

import torch
from torch import Tensor, nn

from usvs_ext.models.network import Network, upsample
from usvs_ext.nn import MECSASPP
from usvs_ext.nn.layers import CBL, SeparableCBL

WIDTH, LOW_WIDTH = 256, 48


class FCN(Network):
    """A dense 3×3 and a classifier on the deep map (Long, Shelhamer and Darrell, 2015)."""

    def __init__(
        self, num_classes: int = 3, pretrained: bool = False, encoder: str = "mobilenetv2"
    ) -> None:
        super().__init__(encoder, pretrained)
        width = self.deep_channels // 4
        conv = nn.Conv2d(self.deep_channels, width, 3, padding=1, bias=False)
        self.neck = nn.Sequential(conv, nn.BatchNorm2d(width), nn.ReLU(inplace=True))
        self.decoder = None
        self.classifier = nn.Conv2d(width, num_classes, 1)


class DeepLabV3(Network):
    """An atrous pyramid on the deep map (Chen and others, 2017), with separable 3×3s."""

    def __init__(
        self, num_classes: int = 3, pretrained: bool = False, encoder: str = "mobilenetv2"
    ) -> None:
        super().__init__(encoder, pretrained)
        pyramid = MECSASPP(self.deep_channels, WIDTH, attention=nn.Identity)
        self.neck = nn.Sequential(pyramid, SeparableCBL(WIDTH, WIDTH))
        self.decoder = None
        self.classifier = nn.Conv2d(WIDTH, num_classes, 1)


class DeepLabV3Plus(DeepLabV3):
    """DeepLabV3 with a decoder at stride 4 (Chen and others, 2018)."""

    def __init__(
        self, num_classes: int = 3, pretrained: bool = False, encoder: str = "mobilenetv2"
    ) -> None:
        super().__init__(num_classes, pretrained, encoder)
        self.decoder = _Decoder(self.low_channels)


class _Decoder(nn.Module):
    def __init__(self, low_channels: int) -> None:
        super().__init__()
        self.low = CBL(low_channels, LOW_WIDTH)
        self.fuse = SeparableCBL(WIDTH + LOW_WIDTH, WIDTH)

    def forward(self, low: Tensor, deep: Tensor) -> Tensor:
        return self.fuse(torch.cat([upsample(deep, low.shape[2:]), self.low(low)], dim=1))

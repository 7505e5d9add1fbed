"""What every segmentation network here is made of."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from usvs_ext.models.encoder import create_encoder


def upsample(x: Tensor, size: Sequence[int]) -> Tensor:
    """Bilinear resizing with pixel centres aligned, the rule that ``ops.recolor`` follows too."""
    return F.interpolate(x, size=tuple(size), mode="bilinear", align_corners=False)


class Network(nn.Module):
    """Maps normalised (N, 3, H, W) pictures to (N, num_classes, H, W) logits.

    The encoder's deep map goes through a neck. A decoder, if there is one, joins that with the maps
    at ``fine_strides``.

    Args:
        encoder: ``mobilenetv2``, ``resnet101``, ``xception``, or another name of timm's.
        pretrained: Whether the encoder starts from ImageNet's weights, which timm downloads.
    """

    fine_strides: tuple[int, ...] = (4,)
    neck: nn.Module
    decoder: nn.Module | None
    classifier: nn.Conv2d

    def __init__(self, encoder: str, pretrained: bool) -> None:
        super().__init__()
        self.encoder = create_encoder(encoder, pretrained, self.fine_strides)
        self.low_channels, *_, self.deep_channels = self.encoder.feature_info.channels()

    def scores(self, images: Tensor) -> Tensor:
        """The logits at the network's own resolution, which is what ``ops.recolor`` takes."""
        *fine, deep = self.encoder(images.contiguous(memory_format=torch.channels_last))
        deep = self.neck(deep)
        return self.classifier(deep if self.decoder is None else self.decoder(*fine, deep))

    def forward(self, images: Tensor) -> Tensor:
        return upsample(self.scores(images).contiguous(), images.shape[2:])

"""timm's encoders, with our layers in place of the ones that are slow on a CPU."""

from typing import Any

import timm
from timm.layers import BatchNormAct2d
from torch import nn

from usvs_ext.nn.layers import Depthwise3x3
from usvs_ext.nn.norm import NormAct

MOBILENET_V2 = "mobilenetv2_100.ra_in1k"


def create_encoder(pretrained: bool) -> Any:
    """MobileNetV2, giving its maps at strides 4 and 16."""
    encoder = timm.create_model(
        MOBILENET_V2, pretrained, features_only=True, output_stride=16, out_indices=(1, 4)
    )
    for parent in list(encoder.modules()):
        for name, layer in list(parent.named_children()):
            if isinstance(layer, BatchNormAct2d):
                norm = nn.BatchNorm2d(layer.num_features, layer.eps, layer.momentum)
                norm.load_state_dict(layer.state_dict())
                setattr(parent, name, NormAct(norm, layer.act))
            elif isinstance(layer, nn.Conv2d) and layer.groups > 1:
                conv = Depthwise3x3(layer.in_channels, layer.stride[0], layer.dilation[0])
                conv.load_state_dict(layer.state_dict())
                setattr(parent, name, conv)
    return encoder

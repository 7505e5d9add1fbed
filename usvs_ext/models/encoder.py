"""timm's encoders, with our layers in place of the ones that are slow on a CPU."""

import logging
from collections.abc import Sequence
from typing import Any

import timm
from timm.layers import BatchNormAct2d
from timm.models.efficientnet import EfficientNetFeatures
from timm.models.mobilenetv3 import MobileNetV3Features
from torch import nn

from usvs_ext.core.errors import InputError
from usvs_ext.nn.layers import Depthwise3x3
from usvs_ext.nn.norm import NormAct

ALIASES = {"mobilenetv2": "mobilenetv2_100.ra_in1k", "xception": "xception65"}

# An encoder has no use for the classifier's weights, and timm warns of that at every load.
logging.getLogger("timm.models._builder").addFilter(
    lambda record: "Unexpected keys" not in record.getMessage()
)


def create_encoder(name: str, pretrained: bool, fine_strides: Sequence[int]) -> Any:
    """A timm network that gives its maps at these strides and, last, at stride 16."""
    name = ALIASES.get(name, name)
    if ":" in name or not timm.is_model(name):  # with a colon, timm would fetch the architecture
        raise InputError(f"unknown encoder {name!r}: give a name from timm.list_models()")
    try:
        encoder: Any = timm.create_model(name, features_only=True, output_stride=16)
        strides = encoder.feature_info.reduction()
        places = [*map(strides.index, fine_strides), -1]
        indices = [encoder.feature_info.out_indices[place] for place in places]
    except (AssertionError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"the encoder {name!r} can't give maps at strides 4 and 16") from error
    try:
        encoder = timm.create_model(
            name, pretrained, features_only=True, output_stride=16, out_indices=indices
        )
    except Exception as error:  # the hub's client has errors of its own
        raise InputError(f"can't get ImageNet weights for {name!r}: {error}") from error
    # In these families each norm is declared after its convolution, which folding relies on.
    if isinstance(encoder, EfficientNetFeatures | MobileNetV3Features):
        for parent in list(encoder.modules()):
            for key, layer in list(parent.named_children()):
                setattr(parent, key, _ours(layer))
    return encoder


def _ours(layer: nn.Module) -> nn.Module:
    if type(layer) is BatchNormAct2d:
        norm = nn.BatchNorm2d(layer.num_features, layer.eps, layer.momentum)
        norm.load_state_dict(layer.state_dict())
        return NormAct(norm, layer.act)
    if (
        type(layer) is nn.Conv2d
        and layer.groups == layer.in_channels == layer.out_channels
        and (layer.kernel_size, layer.padding, layer.bias) == ((3, 3), layer.dilation, None)
    ):
        conv = Depthwise3x3(layer.in_channels, layer.stride[0], layer.dilation[0])
        conv.load_state_dict(layer.state_dict())
        return conv
    return layer

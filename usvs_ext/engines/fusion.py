"""Rewriting a network for a GPU, where a frame's time goes on launches and not on arithmetic."""

from typing import Any

import torch
from timm.models._efficientnet_blocks import DepthwiseSeparableConv, InvertedResidual
from timm.models.efficientnet import EfficientNetFeatures
from torch import nn

from usvs_ext.engines import fused_blocks
from usvs_ext.engines.fused_layers import Chain
from usvs_ext.models import Network, fold_for_inference
from usvs_ext.models.compact import Factored7x7, SteppedDecoder
from usvs_ext.models.usvs_net import GatedDecoder
from usvs_ext.nn import GCSA, MECSASPP, CoordAttention
from usvs_ext.nn.layers import CBL, SeparableCBL
from usvs_ext.ops.routes import has_tensor_cores


def prepare_for_gpu(model: Network, device: torch.device) -> Network:
    """A frozen float16 copy on ``device``, fused if that has tensor cores.

    Layers that have no fused form, such as a ResNet's, stay on cuDNN.
    """
    model = fold_for_inference(model).to(memory_format=torch.channels_last)
    if has_tensor_cores(torch.empty(0, dtype=torch.float16, device=device)):
        _fuse_children(model)
        model.classifier = Chain(model.classifier)  # type: ignore[assignment]
    return model.to(device, torch.float16)


def _fuse_children(parent: nn.Module) -> nn.Module:
    for name, child in list(parent.named_children()):
        setattr(parent, name, _fused(child))
    return parent


def _fused(block: Any) -> nn.Module:
    if isinstance(block, CBL | SeparableCBL):
        return Chain(block)
    if type(block) in (InvertedResidual, DepthwiseSeparableConv):  # declared in running order
        return (fused_blocks.Residual if block.has_skip else Chain)(*block.children())
    if isinstance(block, GCSA) and isinstance(block.spatial_attention[0], Factored7x7):
        return fused_blocks.FusedFactoredGCSA(block)
    if isinstance(block, CoordAttention):
        return fused_blocks.FusedCoordAttention(block)
    if isinstance(block, SteppedDecoder):
        return fused_blocks.FusedSteppedDecoder(block)
    if isinstance(block, GatedDecoder):
        return fused_blocks.FusedGatedDecoder(block)
    if isinstance(block, EfficientNetFeatures):
        block.conv_stem, block.bn1 = Chain(block.conv_stem, block.bn1), nn.Identity()
    if isinstance(block, MECSASPP):
        block.pooled = nn.Sequential(Chain(block.pooled))
    return _fuse_children(block)

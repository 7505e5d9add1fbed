"""The explicit step that trades a network's ability to train for speed."""

import copy
from itertools import pairwise
from typing import TypeVar

from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

Model = TypeVar("Model", bound=nn.Module)


def fold_for_inference(model: Model) -> Model:
    """A frozen copy of one of our networks or blocks, with each BatchNorm in its convolution."""
    model = copy.deepcopy(model).eval()
    for parent in list(model.modules()):
        for (conv_name, conv), (norm_name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, conv_name, fuse_conv_bn_eval(conv, norm))
                # timm's BatchNorm carries the activation that follows it.
                setattr(parent, norm_name, getattr(norm, "act", nn.Identity()))
    return model.requires_grad_(False)

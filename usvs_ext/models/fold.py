"""The explicit step that trades a network's ability to train for speed."""

import copy
from itertools import pairwise
from typing import TypeVar

from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from usvs_ext.nn.norm import NormAct

Model = TypeVar("Model", bound=nn.Module)


def fold_for_inference(model: Model) -> Model:
    """A frozen copy of one of our networks or blocks, with each BatchNorm in its convolution."""
    model = copy.deepcopy(model).eval()
    for parent in list(model.modules()):
        for (conv_name, conv), (name, after) in pairwise(list(parent.named_children())):
            norm, act = (after.norm, after.act) if isinstance(after, NormAct) else (after, nn.Identity())
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, conv_name, fuse_conv_bn_eval(conv, norm))
                setattr(parent, name, act)
    return model.requires_grad_(False)

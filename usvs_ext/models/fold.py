"""The explicit step that trades a network's ability to train for speed."""

import copy
from itertools import pairwise
from typing import TypeVar

from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from usvs_ext.models.compact import Factored7x7
from usvs_ext.nn.norm import NormAct

Model = TypeVar("Model", bound=nn.Module)


def fold_for_inference(model: Model) -> Model:
    """A frozen copy of a network, with each BatchNorm that follows a convolution folded into it.

    Args:
        model: Is left as it was.
    """
    model = copy.deepcopy(model).eval()
    for parent in list(model.modules()):
        # Elsewhere, the order in which layers were declared need not be the one they run in.
        in_order = type(parent).forward is nn.Sequential.forward
        for (conv_name, conv), (name, after) in pairwise(list(parent.named_children())):
            norm, act = (
                (after.norm, after.act) if isinstance(after, NormAct) else (after, nn.Identity())
            )
            owner = parent
            if isinstance(conv, Factored7x7):
                owner, conv_name, conv = conv, "1", conv[1]
            if (
                (in_order or isinstance(after, NormAct))
                and isinstance(conv, nn.Conv2d)
                and type(norm) is nn.BatchNorm2d
                and norm.track_running_stats
            ):
                setattr(owner, conv_name, fuse_conv_bn_eval(conv, norm))
                setattr(parent, name, act)
    return model.requires_grad_(False)

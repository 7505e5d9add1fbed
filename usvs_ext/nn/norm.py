"""BatchNorm and the activation after it, as one pass where that is faster."""

import math

import torch
from torch import Tensor, nn

from usvs_ext import ops
from usvs_ext.nn.hooks import has_hooks
from usvs_ext.ops.launch import needs_twin
from usvs_ext.ops.tensors import suits_pixel_rows

CLAMPS = {nn.ReLU: (0.0, math.inf), nn.ReLU6: (0.0, 6.0), nn.Identity: (-math.inf, math.inf)}


class NormAct(nn.Module):
    """A norm, then an activation. Tools that convert or freeze BatchNorm find a plain one."""

    def __init__(self, norm: nn.Module, act: nn.Module) -> None:
        super().__init__()
        self.norm, self.act = norm, act

    def forward(self, x: Tensor) -> Tensor:
        return norm_act(x, self.norm, self.act)


def norm_act(x: Tensor, norm: nn.Module, act: nn.Module | None = None) -> Tensor:
    """``act(norm(x))``, with the same effect on the running statistics."""
    clamp = CLAMPS.get(nn.Identity if act is None else type(act))
    if not (
        type(norm) is nn.BatchNorm2d
        and norm.training
        and norm.affine
        and norm.momentum is not None
        and norm.running_mean is not None
        and norm.running_var is not None
        and norm.num_batches_tracked is not None
        and clamp
        and not has_hooks(norm, act or norm)
        and suits_pixel_rows(x)
        and not needs_twin(x)
    ):
        return norm(x) if act is None else act(norm(x))
    y, mean, variance = ops.norm_clamp(x, norm.weight, norm.bias, norm.eps, *clamp)
    count = x.numel() // x.shape[1]
    with torch.no_grad():
        norm.running_mean.lerp_(mean, norm.momentum)
        norm.running_var.lerp_(variance * (count / (count - 1)), norm.momentum)
        norm.num_batches_tracked.add_(1)
    return y

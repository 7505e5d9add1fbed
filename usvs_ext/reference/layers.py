"""References of the ops that stand in for torch's own layers."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor


def conv7x7(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """A dense convolution that keeps the map's size."""
    return F.conv2d(x, weight, bias, padding=3)


def depthwise3x3(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, stride: int = 1, dilation: int = 1
) -> Tensor:
    """A convolution with a group for each channel."""
    return F.conv2d(x, weight, bias, stride, dilation, dilation, groups=weight.shape[0])


def norm_clamp(
    x: Tensor, weight: Tensor, bias: Tensor, eps: float, low: float, high: float
) -> tuple[Tensor, Tensor, Tensor]:
    """BatchNorm in training and a clamp, then the statistics, which take no gradient."""
    normal = F.batch_norm(x, None, None, weight, bias, training=True, eps=eps)
    variance, mean = torch.var_mean(x.detach(), (0, 2, 3), correction=0)
    clamped = normal if (low, high) == (-math.inf, math.inf) else F.hardtanh(normal, low, high)
    return clamped, mean, variance

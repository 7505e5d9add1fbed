"""Muon (Jordan and others, 2024), which steps as far along each direction of a filter bank.

timm's and torch's do their products in bfloat16, which most processors only emulate.
"""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM, SQUARES_MOMENTUM, EPSILON = 0.9, 0.99, 1e-8
NEWTON_SCHULZ, ITERATIONS = (3.4445, -4.7750, 2.0315), 5
"""An odd quintic that, applied so often, takes every singular value to about 1."""
STEP_SPREAD = 0.2
"""The root mean square of a step at a rate of 1. It is about Adam's, so one rate suits both."""
LEAST_SIDE = 16
"""Narrower matrices, depthwise filters and vectors take Adam's steps."""


class Muon(torch.optim.Optimizer):
    def __init__(self, groups: Iterable[dict[str, Any]], weight_decay: float) -> None:
        super().__init__(groups, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    direction = _direction(weight.grad, self.state[weight])
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(direction, alpha=group["lr"])


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with the same singular vectors, and singular values near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    linear, cubic, quintic = NEWTON_SCHULZ
    x = matrix / (matrix.norm() + EPSILON)
    for _ in range(ITERATIONS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x


def _direction(gradient: Tensor, state: dict[str, Tensor]) -> Tensor:
    mean = state.setdefault("mean", torch.zeros_like(gradient)).lerp_(gradient, 1 - MOMENTUM)
    if gradient.dim() >= 2 and min(gradient.shape[:2]) >= LEAST_SIDE:
        ahead = gradient.lerp(mean, MOMENTUM).flatten(1)  # Nesterov's
        return (
            orthogonalised(ahead).view(gradient.shape) * STEP_SPREAD * math.sqrt(max(ahead.shape))
        )
    squares = state.setdefault("squares", gradient.square())
    return mean / (squares.lerp_(gradient.square(), 1 - SQUARES_MOMENTUM).sqrt() + EPSILON)

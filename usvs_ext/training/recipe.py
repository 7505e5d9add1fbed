"""The settings of a training run, and the schedules that follow from them."""

import math
from dataclasses import dataclass

from usvs_ext.errors import InputError
from usvs_ext.model_info import check_input_size

WARM_UP = 0.1
GROWTH = ((0.5, 0.5), (0.8, 0.75), (1.0, 1.0))
"""Pairs of (share of the epochs that it lasts until, scale of the pictures)."""


@dataclass(frozen=True)
class Recipe:
    """AdamW on a one-cycle schedule, with pictures that grow to ``size`` as training goes on."""

    epochs: int = 16
    batch_size: int = 8
    learning_rate: float = 2e-3
    size: tuple[int, int] = (384, 512)
    seed: int = 0
    pretrained: bool = True

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "learning_rate"):
            if not getattr(self, name) > 0:
                raise InputError(f"{name} must be above 0, got {getattr(self, name)}")
        if self.seed < 0:
            raise InputError(f"seed must not be negative, got {self.seed}")
        check_input_size(self.size)

    def size_at(self, epoch: int) -> tuple[int, int]:
        """The picture size of an epoch, counted from 0."""
        scale = next(scale for until, scale in GROWTH if (epoch + 1) / self.epochs <= until)
        return max(32, round(self.size[0] * scale)), max(32, round(self.size[1] * scale))

    def learning_rate_at(self, epochs_done: float) -> float:
        """A linear rise, then a cosine fall to zero."""
        share = epochs_done / self.epochs
        if share < WARM_UP:
            return self.learning_rate * share / WARM_UP
        return self.learning_rate * (1 + math.cos(math.pi * (share - WARM_UP) / (1 - WARM_UP))) / 2

    def work_done(self, epoch: int, share: float) -> float:
        """The share of the run's pixels seen once ``share`` of ``epoch`` is done."""
        costs = [math.prod(self.size_at(i)) for i in range(self.epochs)]
        return (sum(costs[:epoch]) + share * costs[epoch]) / sum(costs)

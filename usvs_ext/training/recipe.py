"""The settings of a training run, and the schedules that follow from them. Needs no torch."""

import math
from dataclasses import dataclass, field, fields, replace
from typing import Any

from usvs_ext.core.errors import InputError
from usvs_ext.core.model_info import check_input_size

WARM_UP = 0.1
AT_HALF_SIZE = 0.625
"""Of the epochs in which pictures are not yet whole. In the rest they are at three quarters."""
LEAST_AREA = 192 * 192
"""Smaller pictures save little time, as much of a step's cost is fixed."""
FADE_AT = 0.5
TAUGHT_UNTIL = 0.1
"""The share of the epochs in which a compact network also learns from the one it came from."""
CHOICES = {
    "optimizer": ("adamw", "adam", "sgd", "muon"),
    "schedule": ("cosine", "poly", "constant"),
    "loss": ("ce+dice", "dice", "ce", "focal+ce"),
    "augmentation": ("staged", "strong", "fading", "mild"),
    "precision": ("auto", "fp32", "bf16", "fp16"),
}


@dataclass(frozen=True)
class Recipe:
    """How to train. A field left as None is settled from the data and the starting weights."""

    architecture: str | None = None
    encoder: str | None = None
    blocks: dict[str, str] = field(default_factory=dict)
    init: str | None = None
    """``"bundled"``, ``"full"``, ``"imagenet"``, ``"random"``, or a model file to fine-tune."""
    size: tuple[int, int] | None = None
    epochs: int | None = None
    batch_size: int = 8
    learning_rate: float | None = None
    encoder_rate: float = 1.0
    """The encoder's share of the learning rate. A low one keeps more of what it knew."""
    optimizer: str = "adamw"
    schedule: str = "cosine"
    loss: str = "ce+dice"
    augmentation: str | None = None
    grow: float = 0.8
    """The share of the epochs over which pictures start small and grow to ``size``."""
    balance: bool = False
    """Whether near duplicates are drawn less often, and pictures with obstacles more."""
    blinding: bool | None = None
    """Whether the network is taught to tell where it can't see. One that can already, is."""
    guarded: bool | None = None
    """Whether a fine-tuned model is held to what it knew. By default it is."""
    precision: str = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "learning_rate", "encoder_rate"):
            if getattr(self, name) is not None and not 0 < getattr(self, name) < 1e6:
                raise InputError(
                    f"{name} must be above 0 and under a million, got {getattr(self, name)}"
                )
        for name, choices in CHOICES.items():
            if getattr(self, name) not in (*choices, getattr(Recipe, name)):
                raise InputError(
                    f"{name} must be one of {', '.join(choices)}, got {getattr(self, name)!r}"
                )
        if not 0 <= self.grow < 1:
            raise InputError(f"grow must be from 0 to under 1, got {self.grow}")
        if not 0 <= self.seed < 2**32:
            raise InputError(f"seed must be from 0 to 2^32 - 1, got {self.seed}")
        if self.size is not None:
            check_input_size(self.size)
            object.__setattr__(self, "size", tuple(self.size))

    def size_at(self, epoch: int) -> tuple[int, int]:
        """The picture size of an epoch, counted from 0."""
        assert self.size and self.epochs
        share = (epoch + 1) / self.epochs
        scale = 0.5 if share <= AT_HALF_SIZE * self.grow else 0.75 if share <= self.grow else 1
        scale = max(scale, min(1, math.sqrt(LEAST_AREA / math.prod(self.size))))
        return max(32, round(self.size[0] * scale)), max(32, round(self.size[1] * scale))

    def is_strong_at(self, epoch: int) -> bool:
        """Whether an epoch's augmentation is the strong one."""
        if self.augmentation == "fading":
            return epoch < FADE_AT * (self.epochs or 0)
        return self.augmentation != "mild"

    def learning_rate_at(self, epochs_done: float) -> float:
        """The rate part way through the run."""
        assert self.learning_rate and self.epochs
        share = epochs_done / self.epochs
        if self.schedule != "cosine":
            return self.learning_rate * (1 - share) ** (0.9 if self.schedule == "poly" else 0)
        if share < WARM_UP:
            return self.learning_rate * share / WARM_UP
        return self.learning_rate * (1 + math.cos(math.pi * (share - WARM_UP) / (1 - WARM_UP))) / 2

    def work_done(self, epoch: int, share: float) -> float:
        """The share of the run's pixels seen once ``share`` of ``epoch`` is done."""
        costs = [math.prod(self.size_at(i)) for i in range(self.epochs or 0)]
        return (sum(costs[:epoch]) + share * costs[epoch]) / sum(costs)


_PAPER = Recipe(init="imagenet", augmentation="mild", grow=0, guarded=False)
RECIPES = {
    "default": Recipe(),
    "robust": Recipe(
        init="imagenet",
        size=(384, 512),
        epochs=15,
        encoder_rate=0.4,
        augmentation="staged",
        balance=True,
        blinding=True,
    ),
    "compact": Recipe(
        architecture="usvs-net-compact",
        init="full",
        epochs=40,
        learning_rate=3e-3,
        encoder_rate=0.4,
        augmentation="staged",
        grow=0.6,
        guarded=False,
        balance=True,
        blinding=True,
    ),
    "any-water": Recipe(
        batch_size=16,
        learning_rate=3e-3,
        encoder_rate=0.7,
        augmentation="strong",
        grow=0,
        blinding=True,
        guarded=False,
    ),
    "usvs-net-paper": replace(
        _PAPER,
        size=(512, 512),
        batch_size=16,
        epochs=100,
        optimizer="sgd",
        learning_rate=1e-3,
        schedule="poly",
        loss="dice",
    ),
    "slic-paper": replace(
        _PAPER,
        architecture="deeplabv3+",
        encoder="resnet101",
        size=(384, 512),
        batch_size=2,
        epochs=50,
        optimizer="adam",
        learning_rate=1e-4,
        schedule="constant",
        loss="focal+ce",
    ),
}


def named_recipe(name: str = "default", **changes: Any) -> Recipe:
    """One of ``RECIPES``, with those of ``changes`` that are not None."""
    if name not in RECIPES:
        raise InputError(f"recipe must be one of {', '.join(RECIPES)}, got {name!r}")
    return replace(
        RECIPES[name], **{key: value for key, value in changes.items() if value is not None}
    )


def conflicts(asked: Recipe, stored: Recipe) -> list[str]:
    """The settings that were changed from the defaults, and not as the stored run has them."""
    names = [f.name for f in fields(Recipe)]
    return [n for n in names if getattr(asked, n) not in (getattr(Recipe(), n), getattr(stored, n))]

"""Samples as the network takes them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from usvs_ext.data.dataset import Sample
from usvs_ext.model_info import ModelInfo
from usvs_ext.training.augment import change_light, change_view
from usvs_ext.training.losses import obstacle_weights


class AugmentedSamples(Dataset[tuple[Tensor, Tensor, Tensor]]):
    """One epoch's (picture, labels, pixel weights). Each depends on the seed and index alone."""

    def __init__(
        self, samples: Sequence[Sample], info: ModelInfo, size: tuple[int, int], seed: Sequence[int]
    ) -> None:
        self.samples, self.size, self.seed = samples, size, seed
        self.mean, self.std = np.array([info.mean, info.std], np.float32)
        self.obstacle_ids = [i for i, c in enumerate(info.classes) if c.role == "obstacle"]

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor, Tensor]:
        rng = np.random.default_rng([*self.seed, index])
        picture, mask = change_view(*self.samples[index].read(), self.size, rng)
        return (
            torch.from_numpy((change_light(picture, rng) - self.mean) / self.std),
            torch.from_numpy(mask).long(),
            torch.from_numpy(obstacle_weights(np.isin(mask, self.obstacle_ids))),
        )

"""One epoch's batches, each of which depends on the seed and the epoch alone."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from usvs_ext.core.model_info import MARITIME_CLASSES, UNKNOWN
from usvs_ext.data.labels import Labels
from usvs_ext.data.samples import Labelled, Sample
from usvs_ext.data.synthetic.compositing import restage
from usvs_ext.media.pictures import UInt8Array
from usvs_ext.training.augment import change_light, change_view
from usvs_ext.training.blinding import BLIND, blind
from usvs_ext.training.checkpoint import Run
from usvs_ext.training.completion import renamed
from usvs_ext.training.drawn_views import REHEARSED, drawn_view
from usvs_ext.training.holding import ANY_OBSTACLE
from usvs_ext.training.losses import obstacle_weights
from usvs_ext.training.process_group import ProcessGroup
from usvs_ext.training.sampling import SampleWeights, draw_order

Batch = tuple[Tensor, Tensor, Tensor, Tensor]
"""(N, H, W, 3) pictures in 0–1, their labels, and each pixel's weight and blindness."""
BLIND_WEIGHT = 0.3
"""A blind pixel is also taught as an obstacle, for programs that read only the largest logit."""
REHEARSED_SHARE = 0.2
"""Of a guarded run's pictures, which give way to drawn ones."""


@dataclass(frozen=True)
class Pictures:
    """What is trained on. ``complete``, if any, gives a sample's mask in the model's classes."""

    samples: Sequence[Sample]
    labels: Labels
    complete: Callable[[Sample, Labelled], UInt8Array] | None = None

    def read(self, index: int) -> tuple[UInt8Array, UInt8Array]:
        read = self.samples[index].read(self.labels)
        mask = self.complete(self.samples[index], read) if self.complete else read.mask
        return read.picture, mask


@dataclass
class _Augmented(Dataset[Batch]):
    pictures: Pictures
    run: Run
    epoch: int

    def __getitems__(self, indices: Sequence[int]) -> list[Batch]:
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:  # which is 1 in a worker
            return list(pool.map(self.__getitem__, indices))

    def __getitem__(self, index: int) -> Batch:
        recipe = self.run.recipe
        rng, strong = (
            np.random.default_rng([recipe.seed, self.epoch, index]),
            recipe.is_strong_at(self.epoch),
        )
        classes = self.run.info.classes
        if is_drawn := recipe.guarded and rng.random() < REHEARSED_SHARE:
            picture, mask = drawn_view(int(rng.choice(REHEARSED)))
            mask = renamed(mask, MARITIME_CLASSES, classes)
        else:
            picture, mask = self.pictures.read(index)
        picture, mask = change_view(picture, mask, recipe.size_at(self.epoch), rng, strong)
        if recipe.augmentation == "staged":
            picture, mask = restage(picture, mask, classes, rng)
        lit, weights = change_light(picture, rng, strong), obstacle_weights(mask, classes)
        blindness = np.zeros(mask.shape, np.float32)
        if self.run.info.tells_blindness:
            lit, blindness = blind(lit, mask, classes, rng)
            mask[blindness == BLIND] = next(iter(self.run.info.obstacle_ids()), UNKNOWN)
            weights[blindness == BLIND] = BLIND_WEIGHT
        if is_drawn:
            mask[np.isin(mask, self.run.info.obstacle_ids())] = ANY_OBSTACLE
        if recipe.guarded:
            mask[blindness == BLIND] = ANY_OBSTACLE
        tensor = torch.from_numpy
        return tensor(lit), tensor(mask), tensor(weights), tensor(blindness)


def load_epoch(
    pictures: Pictures, frequencies: SampleWeights, run: Run, epoch: int, group: ProcessGroup
) -> DataLoader[Batch]:
    """This process's share of each batch. The few samples left over sit the epoch out."""
    order = draw_order(frequencies, np.random.default_rng([run.recipe.seed, epoch]))
    size = min(run.recipe.batch_size, len(order))
    batches = np.arange(len(order) // size * size).reshape(-1, size)[:, group.rank :: group.size]
    on_gpu = group.device.type == "cuda"
    return DataLoader(
        _Augmented(replace(pictures, samples=[pictures.samples[i] for i in order]), run, epoch),
        batch_sampler=batches.tolist(),
        # On a CPU, workers would only take cores from the step.
        num_workers=min(8, len(os.sched_getaffinity(0)), len(batches)) if on_gpu else 0,
        pin_memory=on_gpu,
    )

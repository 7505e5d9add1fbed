"""How often each picture is drawn: near duplicates less, and pictures with obstacles more."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from usvs_ext.data.dataset import Dataset
from usvs_ext.data.samples import Labelled, Sample
from usvs_ext.media.masks import with_role
from usvs_ext.media.pictures import UInt8Array
from usvs_ext.training.losses import OPEN_WATER_WEIGHT, obstacle_weights

LEAST_NOVELTY = 0.25

SampleWeights = NDArray[np.float64]


def sample_weights(dataset: Dataset, samples: Sequence[Sample]) -> SampleWeights:
    """Each sample's weight. Only neighbours are compared, as frames are named in order."""
    classes = dataset.labels.classes

    def look(sample: Labelled) -> tuple[UInt8Array, float]:
        has_small = obstacle_weights(sample.mask, classes).max() > OPEN_WATER_WEIGHT
        crowding = min(0.3, with_role(sample.mask, classes, "obstacle").mean())
        tiny = cv2.resize(sample.picture, (16, 16), interpolation=cv2.INTER_AREA)
        return np.asarray(tiny), 1 + 0.7 * has_small + 5 * crowding

    tiny, interest = zip(*dataset.require_whole(samples, look), strict=True)
    change = np.array([cv2.norm(tiny[i], tiny[i - 1], cv2.NORM_L1) for i in range(len(tiny))]) + 1
    return (change / np.median(change)).clip(LEAST_NOVELTY, 1) * interest


def draw_order(frequencies: SampleWeights, rng: np.random.Generator) -> NDArray[np.intp]:
    """As many indices as there are samples, each within one of its fair number of times."""
    edges = np.cumsum(frequencies) * (len(frequencies) / frequencies.sum())
    drawn = np.searchsorted(edges[:-1], np.arange(len(frequencies)) + rng.random(), side="right")
    return rng.permutation(drawn)

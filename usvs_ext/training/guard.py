"""Keeping a fine-tuned model from ending less safe than it started."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from usvs_ext.core.model_info import (
    MARITIME_CLASSES,
    MAX_SENSITIVITY,
    UNKNOWN,
    ClassInfo,
    ModelInfo,
)
from usvs_ext.data.labels import Labels
from usvs_ext.data.samples import Labelled, Sample
from usvs_ext.evaluation.matching import match_classes
from usvs_ext.evaluation.scores import Scores, Truth
from usvs_ext.inference import stages
from usvs_ext.media.pictures import UInt8Array
from usvs_ext.models import Network, load_model, read_model_info
from usvs_ext.training.completion import complete
from usvs_ext.training.drawn_views import CHECKED, drawn_view
from usvs_ext.training.validation import Row, logits_by, masks_by

TRAINED_SHARE = 0.6
"""Most of the gain on the new water comes with this much of the change, and less of the loss."""
SENSITIVITIES = (0, 0.2, 0.4, 0.6, 0.8, 1)
"""What may be added to the start's. Learning that ripples are water also hides faint obstacles."""
LEAST_KEPT, MOST_NEW_WATER = 0.95, 0.5
"""A model may be the best only if it finds this share of the starting model's small obstacles,
and adds no more than this percentage of false water."""


def part_way(model: Network, start: Path, has_same_classes: bool) -> Network:
    """A copy whose weights have gone only part of the way from the start's.

    A classifier for new classes has no start to go back to.
    """
    between, first = copy.deepcopy(model), load_model(start)
    with torch.no_grad():
        for name, weights in between.named_parameters():
            if has_same_classes or not name.startswith("classifier."):
                weights.lerp_(first.get_parameter(name).to(weights.device), 1 - TRAINED_SHARE)
    return between


def raised_sensitivities(info: ModelInfo) -> list[float]:
    """A model's own, and those that a run may give it."""
    return [min(round(info.sensitivity + more, 5), MAX_SENSITIVITY) for more in SENSITIVITIES]


def check(model: Network, info: ModelInfo, start: Row | None = None) -> Row:
    """The small obstacles found and the percentage of false water, on drawn scenes.

    With the ``start``'s, they are those at the least ``sensitivity`` that is as safe, if any is.
    """
    logits_of = logits_by(model, info)
    logits = [logits_of(drawn_view(seed)[0]) for seed in CHECKED]
    rows = (_scored(logits, replace(info, sensitivity=s)) for s in raised_sensitivities(info))
    first = next(rows)
    safe = (row for row in chain([first], rows) if start is None or is_as_safe(row, start))
    return next(safe, first)


def _scored(logits: Sequence[NDArray[np.float32]], info: ModelInfo) -> Row:
    scores, matching = Scores(MARITIME_CLASSES), match_classes(MARITIME_CLASSES, info.classes)
    in_our_ids = np.full(256, UNKNOWN, np.uint8)
    for index in reversed(range(len(MARITIME_CLASSES))):  # sky that is joined counts as obstacle
        in_our_ids[matching.of_truth[index]] = index
    for own, (picture, truth) in zip(logits, map(drawn_view, CHECKED), strict=True):
        mask = matching.prediction(stages.decide(own, picture, None, info))
        scores.add(Truth(truth, MARITIME_CLASSES), in_our_ids[mask])
    found = scores.to_dict()
    return {
        "check_found": found["small_obstacles"]["found"],
        "check_false_water": found["false_water"],
        "sensitivity": info.sensitivity,
    }


def is_as_safe(row: Row, start: Row) -> bool:
    """Whether a model's scores leave it a candidate, beside the starting model's."""
    waters = (key for key in ("check_false_water", "stray_water") if key in row)
    return row["check_found"] >= LEAST_KEPT * start["check_found"] and all(
        row[key] <= start[key] + MOST_NEW_WATER for key in waters
    )


@dataclass
class Completer:
    """Gives samples their completed masks. The starting model looks at each only once."""

    labels: Labels
    trained: Sequence[ClassInfo]
    known: Sequence[ClassInfo]
    seen: dict[Sample, UInt8Array]

    @classmethod
    def by(
        cls, start: Path, samples: Sequence[Sample], labels: Labels, info: ModelInfo
    ) -> "Completer":
        known = read_model_info(start)
        mask_of = masks_by(load_model(start), known, coarse=True)
        seen = {sample: mask_of(sample.read(labels).picture) for sample in samples}
        return cls(labels, info.classes, known.classes, seen)

    def __call__(self, sample: Sample, read: Labelled) -> UInt8Array:
        return complete(read, self.labels.classes, self.trained, self.seen[sample], self.known)

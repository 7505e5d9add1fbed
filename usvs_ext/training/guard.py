"""Keeping a fine-tuned model from ending less safe than it started."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from usvs_ext.core.model_info import MARITIME_CLASSES, ClassInfo, ModelInfo
from usvs_ext.data.labels import Labels
from usvs_ext.data.samples import Labelled, Sample
from usvs_ext.evaluation.matching import match_classes
from usvs_ext.evaluation.scores import Scores, Truth
from usvs_ext.media.pictures import Pixels
from usvs_ext.models import Network, load_model, read_model_info
from usvs_ext.training.completion import complete
from usvs_ext.training.drawn_views import CHECKED, drawn_view
from usvs_ext.training.validation import Row, masks_by

LEAST_KEPT, MOST_NEW_WATER = 0.95, 0.5
"""A model may be the best only if it finds this share of the starting model's small obstacles,
and adds no more than this percentage of false water."""


def check(model: Network, info: ModelInfo) -> Row:
    """The small obstacles found and the percentage of false water, on drawn scenes."""
    mask_of, scores = masks_by(model, info), Scores(MARITIME_CLASSES)
    matching = match_classes(MARITIME_CLASSES, info.classes)
    in_our_ids = np.full(256, 255, np.uint8)
    in_our_ids[matching.of_truth[2::-1]] = [2, 1, 0]
    for picture, mask in map(drawn_view, CHECKED):
        scores.add(Truth(mask, MARITIME_CLASSES), in_our_ids[matching.prediction(mask_of(picture))])
    found = scores.to_dict()
    return {
        "check_found": found["small_obstacles"]["found"],
        "check_false_water": found["false_water"],
    }


def is_as_safe(row: Row, start: Row) -> bool:
    """Whether a model's scores leave it a candidate, beside the starting model's."""
    return (
        row["check_found"] >= LEAST_KEPT * start["check_found"]
        and row["check_false_water"] <= start["check_false_water"] + MOST_NEW_WATER
    )


@dataclass
class Completer:
    """Gives samples their completed masks. The starting model looks at each only once."""

    labels: Labels
    trained: Sequence[ClassInfo]
    known: Sequence[ClassInfo]
    seen: dict[Sample, Pixels]

    @classmethod
    def by(
        cls, start: Path, samples: Sequence[Sample], labels: Labels, info: ModelInfo
    ) -> "Completer":
        known = read_model_info(start)
        mask_of = masks_by(load_model(start), known, coarse=True)
        seen = {sample: mask_of(sample.read(labels).picture) for sample in samples}
        return cls(labels, info.classes, known.classes, seen)

    def __call__(self, sample: Sample, read: Labelled) -> Pixels:
        return complete(read, self.labels.classes, self.trained, self.seen[sample], self.known)

"""Keeping a fine-tuned model from ending less safe than it started."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from usvs_ext.core.model_info import MARITIME_CLASSES, ClassInfo, ModelInfo
from usvs_ext.data.labels import Labels
from usvs_ext.data.samples import Labelled, Sample
from usvs_ext.data.scenes import draw_scene
from usvs_ext.data.synthetic.props import draw_buoy, draw_shore_face
from usvs_ext.data.synthetic.staging import Stage, restage
from usvs_ext.evaluation.matching import match_classes
from usvs_ext.evaluation.scores import Scores, Truth
from usvs_ext.media.pictures import Pixels
from usvs_ext.models import Network, load_model, read_model_info
from usvs_ext.training.completion import complete
from usvs_ext.training.validation import Row, masks_by

SEAS, BUOYS_A_SEA, DRY_VIEWS, SIZE = 8, 14, 2, (384, 512)
LEAST_KEPT, MOST_NEW_WATER = 0.95, 0.5
"""A model may be the best only if it finds this share of the starting model's small obstacles,
and adds no more than this percentage of false water."""


@functools.cache
def _drawn_views() -> list[tuple[Pixels, Truth]]:
    views, rng = [], np.random.default_rng(0)
    for seed in range(SEAS):
        scene = draw_scene(seed, SIZE, buoys=0)
        stage = Stage(
            *restage(scene.picture, scene.mask, MARITIME_CLASSES, rng), MARITIME_CLASSES, rng
        )
        for _ in range(BUOYS_A_SEA):
            stage.float(draw_buoy(rng, stage.span(0.008, 0.03)), 0)
        views.append((stage.color.clip(0, 255).astype(np.uint8), stage.mask))
    for _ in range(DRY_VIEWS):
        views.append((draw_shore_face(rng, SIZE).astype(np.uint8), np.zeros(SIZE, np.uint8)))
    return [(picture, Truth(mask, MARITIME_CLASSES)) for picture, mask in views]


def check(model: Network, info: ModelInfo) -> Row:
    """The small obstacles found and the percentage of false water, on drawn scenes."""
    mask_of, scores = masks_by(model, info), Scores(MARITIME_CLASSES)
    matching = match_classes(MARITIME_CLASSES, info.classes)
    in_our_ids = np.full(256, 255, np.uint8)
    in_our_ids[matching.of_truth[2::-1]] = [2, 1, 0]
    for picture, truth in _drawn_views():
        scores.add(truth, in_our_ids[matching.prediction(mask_of(picture))])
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

"""Choosing a trained model's settings: its recolouring, or from boxes its sensitivity."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from usvs_ext.core.model_info import ModelInfo
from usvs_ext.data.labels import Labels
from usvs_ext.data.samples import Sample, spread
from usvs_ext.evaluation.boxes import BoxScores
from usvs_ext.evaluation.variants import score_variants
from usvs_ext.inference.segmenter import Segmenter
from usvs_ext.training.guard import raised_sensitivities

ROLE_SETS = (("obstacle",), ("water",), ("sky",), ("water", "sky"), ("obstacle", "water", "sky"))
STRENGTHS = (0.5, 1.0, 2.0)
MOST_FRAMES = 300
LEAST_GAIN = 0.02
"""In mIoU plus boundary F-score. Less is not worth the time that superpixels take."""


def calibrate(segmenter: Segmenter, samples: Sequence[Sample], labels: Labels) -> ModelInfo:
    """The segmenter's settings, with the recolouring that does best on these frames.

    Strengths count only if they cost no mIoU and no small obstacle, and add no false blob. Only
    frames larger than the network's input count, as only they have edges that it has not seen.
    """
    info = segmenter.info
    strengths = dict.fromkeys(
        tuple(strength * (c.role in roles) for c in info.classes)
        for strength in STRENGTHS
        for roles in ROLE_SETS
    )
    variants: list[dict[str, Any]] = [{"refine": "off"}]
    variants += [{"refine": "safe", "strength": own} for own in strengths if any(own)]
    frames = (sample.read(labels) for sample in spread(samples, MOST_FRAMES))
    large = (frame for frame in frames if frame.mask.size > math.prod(info.size))
    if (first := next(large, None)) is None:
        return replace(info, refine="off")
    scores = score_variants(segmenter, chain([first], large), variants)
    return replace(info, **variants[best_of(scores)])


def calibrate_on_boxes(
    segmenter: Segmenter, start: Segmenter, samples: Sequence[Sample], labels: Labels
) -> ModelInfo:
    """The settings with the least sensitivity that finds the most boxes, among those that give no
    more false pieces than the ``start`` does."""
    info = segmenter.info
    variants = [{"sensitivity": value} for value in raised_sensitivities(info)]
    of_start, scores = BoxScores(start.info.classes), [BoxScores(info.classes) for _ in variants]
    for sample in spread(samples, MOST_FRAMES):
        frame = sample.read(labels)
        assert frame.boxes is not None
        of_start.add(frame.boxes, start(frame.picture).mask)
        results = segmenter.revise(segmenter(frame.picture), *variants)
        for own, result in zip(scores, results, strict=True):
            own.add(frame.boxes, result.mask)
    allowed = [i for i, own in enumerate(scores) if own.counts["false"] <= of_start.counts["false"]]
    best = max(allowed, key=lambda i: scores[i].counts["found"], default=0)
    return replace(info, sensitivity=variants[best]["sensitivity"])


def best_of(scores: Sequence[dict[str, Any]]) -> int:
    """The index of the scores to prefer. The first are those with no recolouring."""

    def must_hold(own: dict[str, Any]) -> tuple[float, ...]:
        found = own.get("small_obstacles", {}).get("found", 0)
        return own["miou"], found, -own.get("false_blobs", 0)

    def merit(i: int) -> float:
        pairs = zip(must_hold(scores[i]), must_hold(scores[0]), strict=True)
        if any(own < plain for own, plain in pairs):
            return -1
        return scores[i]["miou"] + (scores[i]["boundary_f"] or 0) + LEAST_GAIN * (i == 0)

    return max(range(len(scores)), key=merit)

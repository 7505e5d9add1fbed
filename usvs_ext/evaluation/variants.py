"""Scoring one model under several settings, with one run of its network for each frame."""

from collections.abc import Iterable, Sequence
from typing import Any

from usvs_ext.data.samples import Labelled
from usvs_ext.evaluation.scores import Scores, Truth
from usvs_ext.inference.segmenter import Segmenter


def score_variants(
    segmenter: Segmenter, frames: Iterable[Labelled], variants: Sequence[dict[str, Any]]
) -> list[dict[str, Any]]:
    """The scores under each of ``Segmenter.revise``'s variants. The ids must be the model's."""
    totals = [Scores(segmenter.info.classes) for _ in variants]
    for frame in frames:
        truth = Truth(frame.mask, segmenter.info.classes)
        results = segmenter.revise(segmenter(frame.picture), *variants)
        for total, result in zip(totals, results, strict=True):
            total.add(truth, result.mask)
    return [total.to_dict() for total in totals]

"""One pass over the frames, for each kind of truth."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from usvs_ext.core.ahead import ahead
from usvs_ext.core.errors import InputError
from usvs_ext.core.model_info import ClassInfo
from usvs_ext.core.progress import OnStep
from usvs_ext.data.dataset import Dataset
from usvs_ext.data.samples import Labelled, Sample
from usvs_ext.evaluation.boxes import BoxScores
from usvs_ext.evaluation.matching import match_classes
from usvs_ext.evaluation.predictors import Predictor, Stage, by_role
from usvs_ext.evaluation.protocols.case import Case, Counts, Protocol
from usvs_ext.evaluation.scores import Scores, Truth
from usvs_ext.media.masks import open_mask
from usvs_ext.media.pictures import UInt8Array
from usvs_ext.media.sheets import thumbnail, tint, write_sheet

WORST_SHOWN = 8

Report = dict[str, Any]
Masks = Mapping[Stage, UInt8Array]
Draw = Callable[[Path], None]
"""Writes a report's pictures into a folder."""


@dataclass(order=True)
class _Scored:
    badness: tuple[float, ...]
    earliness: int
    name: str = field(compare=False)
    labelled: Labelled = field(compare=False)
    mask: UInt8Array = field(compare=False)


def _keep_if_worst(worst: list[_Scored], frame: _Scored) -> None:
    (heapq.heappush if len(worst) < WORST_SHOWN else heapq.heappushpop)(worst, frame)


def against_masks(
    dataset: Dataset, split: str, samples: Sequence[Sample], predictor: Predictor, on_step: OnStep
) -> tuple[Report, Draw]:
    matching = match_classes(dataset.labels.classes, predictor.classes)
    scores: dict[Stage, Scores] = defaultdict(lambda: Scores(matching.classes))
    worst: list[_Scored] = []
    by_model, has_labels = 0, False
    for done, (sample, labelled, masks) in enumerate(_predicted(dataset, samples, predictor), 1):
        truth = Truth(matching.truth(labelled.mask), matching.classes, _panoptic(sample, labelled))
        by_model, has_labels = by_model + labelled.by_model, has_labels or not truth.ignored.all()
        for stages, own in _distinct(masks):
            mask, of_frame = matching.prediction(own), Scores(matching.classes)
            badness = of_frame.add(truth, mask)
            for stage in stages:
                scores[stage].include(of_frame)
        shown = Labelled(labelled.picture, truth.mask)
        _keep_if_worst(worst, _Scored(badness, -done, sample.name, shown, mask))  # the last stage's
        on_step(done / len(samples), f"{done}/{len(samples)} frames")
    if not has_labels:
        raise InputError(f"the `{split}` frames have no labelled pixels")

    worst.sort(reverse=True)
    report = {
        "model_labelled_frames": by_model,
        "joined": matching.joined,
        **_by_stage({stage: own.to_dict() for stage, own in scores.items()}),
        "worst": [
            {
                "name": frame.name,
                "small_obstacles_missed": frame.badness[0],
                "wrong_share": round(frame.badness[1], 5),
            }
            for frame in worst
        ],
    }

    def draw(out: Path) -> None:
        from usvs_ext.evaluation.pictures import write_confusion, write_curve  # matplotlib is slow

        write_confusion(out / "confusion.png", scores[stage])
        if report["curve"] and "false_blobs" in report["curve"][0]:
            write_curve(out / "curve.png", report["curve"])
        _write_worst(out, worst, "{} missed, {:.1%} wrong", matching.classes, matching.classes)

    return report, draw


def against_boxes(
    dataset: Dataset, samples: Sequence[Sample], predictor: Predictor, on_step: OnStep
) -> tuple[Report, Draw]:
    scores: dict[Stage, BoxScores] = defaultdict(lambda: BoxScores(predictor.classes))
    worst: list[_Scored] = []
    for done, (sample, labelled, masks) in enumerate(_predicted(dataset, samples, predictor), 1):
        assert labelled.boxes is not None
        for stages, mask in _distinct(masks):
            of_frame = BoxScores(predictor.classes)
            missed = of_frame.add(labelled.boxes, mask)
            for stage in stages:
                scores[stage].counts.update(of_frame.counts)
        _keep_if_worst(worst, _Scored((missed,), -done, sample.name, labelled, mask))
        on_step(done / len(samples), f"{done}/{len(samples)} frames")

    worst.sort(reverse=True)
    report = _by_stage({stage: own.to_dict() for stage, own in scores.items()})
    report["worst"] = [{"name": frame.name, "boxes_missed": frame.badness[0]} for frame in worst]
    classes = dataset.labels.classes, predictor.classes
    return report, lambda out: _write_worst(out, worst, "{} missed", *classes)


def by_protocol(
    protocol: Protocol, cases: Iterable[Case], total: int, predictor: Predictor, on_step: OnStep
) -> Report:
    counts: dict[Stage, Counts] = defaultdict(Counter)
    predicted = ahead((case, predictor.masks(case.name, case.picture())) for case in cases)
    for done, (case, masks) in enumerate(predicted, 1):
        for stages, mask in _distinct(masks):
            of_frame = case.count(by_role(mask, predictor.classes))
            for stage in stages:
                counts[stage].update(of_frame)
        on_step(done / total, f"{done}/{total} frames")
    summaries = {stage: protocol.summary(own) for stage, own in counts.items()}
    return {"protocol": protocol.NAME, **_by_stage(summaries)}


def _predicted(
    dataset: Dataset, samples: Sequence[Sample], predictor: Predictor
) -> Iterator[tuple[Sample, Labelled, Masks]]:
    """Reading, predicting and the caller's scoring overlap. One bad file has them all listed."""

    def read() -> Generator[tuple[Sample, Labelled], None, None]:
        for sample in samples:
            try:
                yield sample, sample.read(dataset.labels)
            except InputError:
                dataset.require_whole(samples, lambda labelled: None)
                raise

    return ahead((s, own, predictor.masks(s.name, own.picture)) for s, own in ahead(read()))


def _distinct(masks: Masks) -> Iterator[tuple[list[Stage], UInt8Array]]:
    """Stages in a row that have one mask, as they do with no recolouring, are scored once."""
    for _, run in groupby(masks, lambda stage: id(masks[stage])):
        stages = list(run)
        yield stages, masks[stages[0]]


def _by_stage(scores: Mapping[Stage, Mapping[str, Any]]) -> Report:
    named = {stage: own for stage, own in scores.items() if isinstance(stage, str)}
    curve = [{"sensitivity": stage, **own} for stage, own in scores.items() if stage not in named]
    return {"scores": named, "curve": curve}


def _panoptic(sample: Sample, labelled: Labelled) -> UInt8Array | None:
    if not sample.panoptic:
        return None
    panoptic = np.asarray(open_mask(Path(sample.panoptic)).convert("RGB"))
    if panoptic.shape[:2] != labelled.mask.shape:
        raise InputError(f"{sample.panoptic}: its size differs from its picture's")
    return panoptic


def _write_worst(
    out: Path,
    worst: Sequence[_Scored],
    verdict: str,
    true_classes: Sequence[ClassInfo],
    predicted_classes: Sequence[ClassInfo],
) -> None:
    cells: list[tuple[str, Image.Image]] = []
    for frame in worst:
        picture = frame.labelled.picture
        predicted = tint(picture, frame.mask, predicted_classes)
        cells.append((frame.name, thumbnail(picture)))
        cells.append(("truth", thumbnail(frame.labelled.tinted(true_classes))))
        cells.append((f"predicted: {verdict.format(*frame.badness)}", thumbnail(predicted)))
    write_sheet(out / "worst.png", cells, 3)

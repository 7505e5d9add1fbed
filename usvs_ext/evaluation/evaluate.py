"""Scoring a model, or another tool's masks, on a labelled set."""

import heapq
import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from usvs_ext.core.errors import InputError
from usvs_ext.core.files import PathLike, check_fresh_folder, list_files, make_fresh_folder
from usvs_ext.core.model_info import MARITIME_CLASSES, UNKNOWN, ClassInfo
from usvs_ext.core.progress import OnStep, stay_quiet
from usvs_ext.data.dataset import Classes, Dataset, open_dataset, refuse, settle_255
from usvs_ext.data.formats.description import WHOLE
from usvs_ext.data.labels import Labels, is_coloured
from usvs_ext.data.samples import Labelled, Sample, files_by_name
from usvs_ext.evaluation.boxes import BoxScores
from usvs_ext.evaluation.matching import match_classes
from usvs_ext.evaluation.scores import Scores, Truth
from usvs_ext.inference.segmenter import Segmenter
from usvs_ext.media.masks import MASK_SUFFIXES, mask_notes, open_mask
from usvs_ext.media.pictures import Pixels
from usvs_ext.media.sheets import thumbnail, tint, write_sheet

FORMAT_VERSION = 1
WORST_SHOWN = 8
CURVE = (-3.0, -2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0, 3.0)

Predictor = Callable[[Sample, Labelled], dict[str | float, Pixels]]
"""Gives a mask for each sensitivity on the curve, and then for each named stage."""


def evaluate(
    data: PathLike,
    segmenter: Segmenter | None = None,
    *,
    predictions: PathLike | None = None,
    split: str | None = None,
    classes: Classes = None,
    out: PathLike | None = None,
    curve: bool = False,
    on_step: OnStep = stay_quiet,
) -> dict[str, Any]:
    """Every metric at the masks' own size, ready for ``json.dumps``.

    It scores ``segmenter`` (by default the bundled model) before and after recolouring, or else the
    masks in the folder ``predictions``. ``out`` is a new folder for the report and its pictures.
    ``curve`` also scores the model over a range of sensitivities.
    """
    if curve and predictions:
        raise InputError("a curve needs a model: masks have no sensitivity")
    if out:
        check_fresh_folder(Path(out))
    segmenter = None if predictions else segmenter or Segmenter()
    dataset = open_dataset(data, classes, segmenter.info if segmenter else None)
    refuse(dataset.problems)
    if predictions:
        split, samples = _choose(dataset, split, trained_on_it=False)
        own_classes, predict = _from_folder(Path(predictions), dataset, samples)
    else:
        assert segmenter
        split, samples = _choose(
            dataset, split, segmenter.info.data_fingerprint == dataset.fingerprint()
        )
        own_classes, predict = segmenter.info.classes, _from_model(segmenter, curve)
    if dataset.labels.of_objects:
        report: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "split": split,
            "frames": len(samples),
        }
        report |= _against_boxes(dataset, samples, own_classes, predict, on_step)
        if out:
            make_fresh_folder(Path(out))
            (Path(out) / "report.json").write_text(json.dumps(report, indent=1) + "\n")
        return report
    matching = match_classes(dataset.labels.classes, own_classes)
    facts = dataset.require_whole(
        samples, lambda s: (s.by_model, matching.truth(s.mask).min() != UNKNOWN)
    )
    if not any(labelled for _, labelled in facts):
        raise InputError(f"the `{split}` frames have no labelled pixels")

    scores: dict[str | float, Scores] = defaultdict(lambda: Scores(matching.classes))
    worst: list[tuple[tuple[int, float], int, Pixels, Pixels, Pixels]] = []
    for done, sample in enumerate(samples):
        labelled, panoptic = sample.read(dataset.labels), _panoptic(sample)
        if panoptic is not None and panoptic.shape[:2] != labelled.mask.shape:
            raise InputError(f"{sample.panoptic}: its size differs from its picture's")
        truth = Truth(matching.truth(labelled.mask), matching.classes, panoptic)
        for stage, own in predict(sample, labelled).items():
            mask = matching.prediction(own)
            badness = scores[stage].add(truth, mask)
        keep = heapq.heappush if len(worst) < WORST_SHOWN else heapq.heappushpop
        keep(worst, (badness, -done, labelled.picture, truth.mask, mask))  # of the last stage
        on_step((done + 1) / len(samples), f"{done + 1}/{len(samples)} frames")

    worst.sort(reverse=True)
    report = {
        "format_version": FORMAT_VERSION,
        "split": split,
        "frames": len(samples),
        "model_labelled_frames": sum(by_model for by_model, _ in facts),
        "joined": matching.joined,
        **_by_stage(scores),
        "worst": [
            {
                "name": samples[-i].name,
                "small_obstacles_missed": missed,
                "wrong_share": round(wrong, 5),
            }
            for (missed, wrong), i, *_ in worst
        ],
    }
    if out:
        _write(Path(out), report, [entry[2:] for entry in worst], scores[stage])
    return report


def _by_stage(scores: Mapping[str | float, Scores | BoxScores]) -> dict[str, Any]:
    return {
        "scores": {stage: own.to_dict() for stage, own in scores.items() if isinstance(stage, str)},
        "curve": [
            {"sensitivity": point, **own.to_dict()}
            for point, own in scores.items()
            if isinstance(point, float)
        ],
    }


def _against_boxes(
    dataset: Dataset,
    samples: Sequence[Sample],
    classes: Sequence[ClassInfo],
    predict: Predictor,
    on_step: OnStep,
) -> dict[str, Any]:
    dataset.require_whole(samples, lambda sample: None)
    scores: dict[str | float, BoxScores] = defaultdict(lambda: BoxScores(classes))
    missed = {}
    for done, sample in enumerate(samples, 1):
        labelled = sample.read(dataset.labels)
        assert labelled.boxes is not None
        for stage, mask in predict(sample, labelled).items():
            missed[sample.name] = scores[stage].add(labelled.boxes, mask)
        on_step(done / len(samples), f"{done}/{len(samples)} frames")
    worst = heapq.nlargest(WORST_SHOWN, missed, missed.__getitem__)
    return _by_stage(scores) | {"worst": [{"name": n, "boxes_missed": missed[n]} for n in worst]}


def _choose(dataset: Dataset, split: str | None, trained_on_it: bool) -> tuple[str, list[Sample]]:
    """The frames to score. By default they are never ones that the model was trained on."""
    if split is None:
        held_out = [name for name in ("val", "test") if name in dataset.splits]
        split = held_out[0] if held_out else "val" if trained_on_it else WHOLE
    if split == WHOLE:
        return split, dataset.samples
    if split in dataset.splits:
        return split, dataset.splits[split]
    if split not in ("train", "val"):
        raise InputError(f"{dataset.path} has no split {split!r}: choose train, val or all")
    return split, dataset.train_and_val()[split == "val"]


def _from_model(segmenter: Segmenter, curve: bool) -> Predictor:
    variants: dict[str | float, dict[str, Any]] = {s: {"sensitivity": s} for s in CURVE if curve}
    variants["before_recoloring"] = {"refine": "off"}

    def predict(sample: Sample, labelled: Labelled) -> dict[str | float, Pixels]:
        result = segmenter(labelled.picture)
        revised = zip(variants, segmenter.revise(result, *variants.values()), strict=True)
        return {key: own.mask for key, own in revised} | {"after_recoloring": result.mask}

    return predict


def _from_folder(
    folder: Path, dataset: Dataset, samples: Sequence[Sample]
) -> tuple[tuple[ClassInfo, ...], Predictor]:
    folder = folder / "masks" if (folder / "results.jsonl").exists() else folder
    files = files_by_name(folder, list_files(folder, MASK_SUFFIXES))
    suffix = dataset.description.mask_suffix
    found = {s.name: files.get(s.name) or files.get(s.name + suffix) or [] for s in samples}
    refuse([f"{folder}/{name}.png is missing" for name, paths in found.items() if not paths])
    own = mask_notes(open_mask(Path(found[samples[0].name][0])))[0]
    labels = Labels.in_order(own) if own else dataset.labels
    if not own and _is_in_usual_colors(Path(found[samples[0].name][0]), labels):
        labels = Labels(MARITIME_CLASSES, {c.color: i for i, c in enumerate(MARITIME_CLASSES)})
    ids = {value: index for value, index in labels.meanings.items() if index != UNKNOWN}
    if not own and len(labels.classes) == 2 and ids.keys() in ({0, 1}, {0, 255}):
        # Either side may write its second class as 1 or as 255, whatever the other does.
        binary = Labels(labels.classes, {0: ids[0], 1: 1 - ids[0]})
        labels = settle_255(binary, (paths[0] for paths in found.values()))

    def predict(sample: Sample, labelled: Labelled) -> dict[str | float, Pixels]:
        path = Path(found[sample.name][0])
        picture = open_mask(path)
        try:
            mask = labels.decode(picture)[0]
            if (picture.width - picture.height) * np.diff(labelled.mask.shape).item() < 0:
                raise InputError("it is turned on its side: masks must match the upright picture")
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        resized = cv2.resize(mask, labelled.mask.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        return {"predictions": np.asarray(resized)}

    return labels.classes, predict


def _is_in_usual_colors(mask: Path, labels: Labels) -> bool:
    """Whether it is coloured as LaRS's predictions are, in a set that has no colours of its own."""
    has_colors = any(isinstance(value, tuple) for value in labels.meanings)
    return not has_colors and is_coloured(open_mask(mask))


def _panoptic(sample: Sample) -> Pixels | None:
    return np.asarray(open_mask(Path(sample.panoptic)).convert("RGB")) if sample.panoptic else None


def _write(out: Path, report: dict[str, Any], views: list[Any], scores: Scores) -> None:
    from usvs_ext.evaluation.pictures import write_confusion, write_curve  # matplotlib is slow

    make_fresh_folder(out)
    (out / "report.json").write_text(json.dumps(report, indent=1) + "\n")
    write_confusion(out / "confusion.png", scores)
    if report["curve"] and "false_blobs" in report["curve"][0]:
        write_curve(out / "curve.png", report["curve"])
    cells: list[Any] = []
    for frame, (picture, *masks) in zip(report["worst"], views, strict=True):
        pictures = map(thumbnail, [picture, *(tint(picture, m, scores.classes) for m in masks)])
        verdict = f"{frame['small_obstacles_missed']} missed, {frame['wrong_share']:.1%} wrong"
        cells += zip((frame["name"], "truth", f"predicted: {verdict}"), pictures, strict=True)
    write_sheet(out / "worst.png", cells, 3)

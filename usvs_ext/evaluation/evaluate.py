"""Scoring a model, or another tool's masks, on a labelled set or a public benchmark."""

import json
from pathlib import Path

from usvs_ext.core.errors import InputError, refuse
from usvs_ext.core.files import PathLike, check_fresh_folder, make_fresh_folder, user_path
from usvs_ext.core.model_info import MARITIME_CLASSES, ModelInfo
from usvs_ext.core.progress import OnStep, stay_quiet
from usvs_ext.data.dataset import Classes, Dataset, open_dataset
from usvs_ext.data.formats.description import WHOLE
from usvs_ext.data.labels import Labels
from usvs_ext.data.samples import Sample
from usvs_ext.evaluation.passes import Report, against_boxes, against_masks, by_protocol
from usvs_ext.evaluation.predictors import from_folder, from_model
from usvs_ext.evaluation.protocols import protocol_of, refuse_near_a_benchmark
from usvs_ext.evaluation.protocols.case import Protocol
from usvs_ext.inference.segmenter import Segmenter

FORMAT_VERSION = 1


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
) -> Report:
    """Score a model, before and after recolouring, or else a folder of masks.

    Args:
        data: A labelled set's folder or YAML file, or a public benchmark's folder.
        segmenter: By default the bundled model's.
        predictions: A folder of masks to score in its place.
        split: ``"train"``, ``"val"``, ``"test"`` or ``"all"``. By default, frames that the model
            was not trained on.
        classes: The set's class names in the order of their values, or a file of them.
        out: A new or empty folder for the report and its pictures.
        curve: Whether to score the model over a range of sensitivities too.
        on_step: Is given the share of the work that is done, and a line of status.

    Returns:
        The report, with every metric at the masks' own size, ready for ``json.dumps``.

    Raises:
        InputError: If a file can't be used, or the classes can't be matched.
    """
    if curve and predictions:
        raise InputError("a curve needs a model: masks have no sensitivity")
    folder = user_path(out) if out else None
    if folder:
        check_fresh_folder(folder)
    source = user_path(predictions) if predictions else segmenter or Segmenter()
    data = user_path(data)
    if protocol := protocol_of(data):
        if split not in (None, WHOLE):
            raise InputError(f"{protocol.NAME} has no splits: it is scored whole")
        report = _on_benchmark(protocol, data, source, curve, on_step)
    else:
        refuse_near_a_benchmark(data)
        dataset = open_dataset(data, classes, None if isinstance(source, Path) else source.info)
        report = _on_set(dataset, split, source, curve, folder, on_step)
    report = {"format_version": FORMAT_VERSION, **report}
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "report.json").write_text(json.dumps(report, indent=1) + "\n")
    return report


def _on_benchmark(
    protocol: Protocol, data: Path, source: Segmenter | Path, curve: bool, on_step: OnStep
) -> Report:
    names = [case.name for case in protocol.cases(data)]  # which also reads all of the truth
    if not names:
        raise InputError(f"{data} is laid out as {protocol.NAME}, but has no labelled frames")
    if isinstance(source, Path):
        predictor = from_folder(source, names, Labels.in_order(MARITIME_CLASSES))
    else:
        predictor = from_model(source, curve)
    scores = by_protocol(protocol, protocol.cases(data), len(names), predictor, on_step)
    return {
        "split": WHOLE,
        "frames": len(names),
        "unusable_frames": predictor.unusable_frames,
        **scores,
    }


def _on_set(
    dataset: Dataset,
    split: str | None,
    source: Segmenter | Path,
    curve: bool,
    out: Path | None,
    on_step: OnStep,
) -> Report:
    refuse(dataset.problems)
    if isinstance(source, Path):
        split, samples = _choose(dataset, split, trained_on_it=False)
        names, suffix = [sample.name for sample in samples], dataset.description.mask_suffix
        predictor = from_folder(source, names, dataset.labels, suffix)
    else:
        trained_on_it = source.info.data_fingerprint == dataset.fingerprint()
        is_default = split is None
        split, samples = _choose(dataset, split, trained_on_it)
        if is_default and split == WHOLE:
            _refuse_a_changed_training_set(dataset, source.info)
        predictor = from_model(source, curve)
    if dataset.labels.of_objects:
        scores, draw = against_boxes(dataset, samples, predictor, on_step)
    else:
        scores, draw = against_masks(dataset, split, samples, predictor, on_step)
    if out:
        make_fresh_folder(out)
        draw(out)
    return {
        "split": split,
        "frames": len(samples),
        "unusable_frames": predictor.unusable_frames,
        **scores,
    }


def _refuse_a_changed_training_set(dataset: Dataset, info: ModelInfo) -> None:
    """With a frame more or less, those that training held out can no longer be told."""
    is_namesake = f"{info.training_data},".startswith(f"{dataset.name},")
    if info.data_fingerprint and is_namesake:
        raise InputError(
            f"the model was trained on a set named {dataset.name}, with other files than this has "
            "now, so these may be frames that it has learnt. To score them all, give --split all"
        )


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
        names = ", ".join(dict.fromkeys([*dataset.splits, WHOLE]))
        raise InputError(f"{dataset.path} has no labelled split {split!r}: choose from {names}")
    return split, dataset.train_and_val()[split == "val"]

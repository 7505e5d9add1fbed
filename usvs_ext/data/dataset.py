"""Opening a labelled set, whatever its layout, and proving that all of it can be read."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from usvs_ext.core.errors import InputError, refuse
from usvs_ext.core.files import PathLike, user_path
from usvs_ext.core.model_info import MARITIME_CLASSES, UNKNOWN, ModelInfo
from usvs_ext.data.formats.class_lists import labels_from, read_class_file
from usvs_ext.data.formats.description import WHOLE, Description, to_yaml
from usvs_ext.data.formats.labelme import LabelmeFile, labels_of
from usvs_ext.data.formats.layouts import describe
from usvs_ext.data.labels import (
    Labels,
    Value,
    is_coloured,
    mask_values,
    named_classes,
    region_colors,
    role_of,
)
from usvs_ext.data.samples import Labelled, Sample, find_samples, spread
from usvs_ext.data.sequences import split_by_sequence
from usvs_ext.media.masks import open_mask

OBJECTS = replace(Labels.in_order(MARITIME_CLASSES), of_objects=True)
T = TypeVar("T")
Classes = str | Sequence[str] | None
"""Names in the order of their ids, as a list or joined by commas, or the path of a class file."""


@dataclass(frozen=True)
class Dataset:
    """A set's samples by split. ``problems`` names the files that could not be paired."""

    path: Path
    description: Description
    labels: Labels
    splits: dict[str, list[Sample]]
    problems: list[str]

    @property
    def samples(self) -> list[Sample]:
        return [sample for split in self.splits.values() for sample in split]

    @property
    def name(self) -> str:
        """Its folder's, with its YAML file's if it was opened by that."""
        return "/".join(self.path.resolve().parts[-2 if self.path.is_file() else -1 :])

    def train_and_val(self) -> tuple[list[Sample], list[Sample]]:
        """The set's own splits. One with no ``val`` is split by sequence, with seed 0."""
        train = self.splits.get("train") or self.splits.get(WHOLE)
        if not train:
            raise InputError(f"{self.path} has no `train` split")
        return (train, self.splits["val"]) if self.splits.get("val") else split_by_sequence(train)

    def fingerprint(self) -> str:
        """Tells this set from others by its samples' names."""
        return _fingerprint(self.splits)

    def scan(
        self, samples: Sequence[Sample], look: Callable[[Labelled], T]
    ) -> Iterator[T | InputError]:
        """Read samples on several threads, and give ``look(sample)`` or the error for each."""

        def attempt(sample: Sample) -> T | InputError:
            try:
                return look(sample.read(self.labels))
            except InputError as error:
                return InputError(str(error))  # without the traceback, which holds the pixels

        with ThreadPoolExecutor(min(8, len(os.sched_getaffinity(0)))) as pool:
            for start in range(0, len(samples), 64):
                yield from pool.map(attempt, samples[start : start + 64])

    def require_whole(self, samples: Sequence[Sample], look: Callable[[Labelled], T]) -> list[T]:
        """``look`` of every sample, or one error that lists the files at fault."""
        found = list(self.scan(samples, look))
        refuse(self.problems + [str(item) for item in found if isinstance(item, InputError)])
        return [item for item in found if not isinstance(item, InputError)]


def open_dataset(
    data: PathLike, classes: Classes = None, model: ModelInfo | None = None
) -> Dataset:
    """Open a folder in a known layout, or a YAML file. ``classes`` overrides what either says.

    If nothing names them and the ``model`` was trained on this set, its training's names are used.
    """
    path = user_path(data)
    description = describe(path)
    splits, problems = {}, []
    for name, part in description.parts.items():
        splits[name], unpaired = find_samples(part, description.mask_suffix)
        problems += unpaired
    samples = [sample for split in splits.values() for sample in split]
    if not samples:
        refuse(problems)
        raise InputError(f"{path} holds no labelled pictures")
    if classes is None and model and model.data_fingerprint == _fingerprint(splits):
        classes = model.data_classes or None
    if isinstance(classes, str):
        classes = (
            read_class_file(user_path(classes)) if is_class_file(classes) else classes.split(",")
        )
    labels = description.labels if classes is None else labels_from(classes)
    if samples[0].annotated:
        names = {one.name for s in samples if s.annotated for one in s.annotated.objects}
        has_water = any(role_of(name) == "water" for name in names)
        labels = (labels or labels_of(names)) if has_water else OBJECTS
    elif samples[0].picture is None:
        labels = (
            OBJECTS if _has_only_boxes(samples) else labels or labels_of(_labelme_names(samples))
        )
    elif labels is None:
        raise InputError(_ask_for_classes(path, description, samples))
    else:
        labels = settle_255(labels, (sample.label for sample in samples))
    return Dataset(path, replace(description, labels=labels), labels, splits, problems)


def is_class_file(classes: str) -> bool:
    return classes.lower().endswith((".csv", ".tsv", ".txt"))


def _fingerprint(splits: dict[str, list[Sample]]) -> str:
    names = [(split, [s.name for s in samples]) for split, samples in splits.items()]
    return hashlib.sha256(ascii(names).encode()).hexdigest()[:16]


def _has_only_boxes(samples: Sequence[Sample]) -> bool:
    has_any = False
    for sample in samples:
        with suppress(InputError):  # reported with the others when the samples are read
            file = LabelmeFile.read(Path(sample.label))
            if not file.is_of_boxes():
                return False
            has_any |= bool(file.names())
    return has_any


def _labelme_names(samples: Sequence[Sample]) -> set[str]:
    names: set[str] = set()
    faults = []
    for sample in samples:
        try:
            names |= LabelmeFile.read(Path(sample.label)).names()
        except InputError as error:  # reported with the others when the samples are read
            faults.append(str(error))
    if not names:
        refuse(faults or [f"{sample.label} has no shapes" for sample in samples])
    return names


def _values_in(path: str) -> list[Value]:
    with suppress(InputError):
        mask = open_mask(Path(path))
        if is_coloured(mask):
            return [*region_colors(np.asarray(mask.convert("RGB")))]
        return [*np.flatnonzero(np.bincount(mask_values(mask).ravel())).tolist()]
    return []


def settle_255(labels: Labels, masks: Iterable[str]) -> Labels:
    """Unless it is given a meaning, 255 is ignored, or is class 1 of two if no mask has a 1."""
    if UNKNOWN in labels.meanings or not any(isinstance(value, int) for value in labels.meanings):
        return labels
    binary = len(labels.classes) == 2 and labels.meanings.keys() == {0, 1}
    if binary and not any(1 in _values_in(mask) for mask in masks):
        return Labels(labels.classes, {0: labels.meanings[0], 255: labels.meanings[1]})
    return Labels(labels.classes, labels.meanings | {255: UNKNOWN}, doubts_255=binary)


def _ask_for_classes(path: Path, description: Description, samples: Sequence[Sample]) -> str:
    seen = {value for sample in spread(samples, 200) for value in _values_in(sample.label)}
    values = sorted(seen, key=lambda value: (isinstance(value, tuple), value))[:40]
    if len(values) > 2 and 255 in values:
        values.remove(255)
    names = [f"name_{i}" for i in range(max(2, len(values)))]
    draft = Labels(named_classes(names), {value: i for i, value in enumerate(values)})
    return (
        f"nothing in {path} says what its masks' values mean. Save this as a .yaml file, name each "
        "class (water, sky, self, or any obstacle), move any value that is no class to "
        "`ignore: [...]`, and pass that file in place of the folder. Or, if the values count from "
        '0, name them in order with --classes "land,water".\n\n'
        + to_yaml(replace(description, labels=draft), None)
    )

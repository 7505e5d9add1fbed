"""Letting a model draw the first labels, for a person to correct."""

import csv
import itertools
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from usvs_ext.core.errors import InputError
from usvs_ext.core.files import (
    PathLike,
    atomic_write,
    check_writable,
    list_files,
    spreadsheet_row,
    user_path,
)
from usvs_ext.core.model_info import UNKNOWN, ModelInfo
from usvs_ext.core.progress import OnStep, stay_quiet
from usvs_ext.data.formats.labelme import LabelmeFile, model_labelled_text
from usvs_ext.inference.result import Result
from usvs_ext.inference.segmenter import Segmenter
from usvs_ext.media.pictures import PICTURE_SUFFIXES, UInt8Array
from usvs_ext.preparing.polygons import mask_to_shapes
from usvs_ext.preparing.second_opinion import Opinion, with_second_opinion


@dataclass
class Prelabels:
    """The pictures labelled, least certain first, those left alone, and where the ranking is."""

    ranking: list[tuple[Path, float]] = field(default_factory=list)
    edited: list[Path] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    review: Path = Path()


def prelabel(
    folder: PathLike,
    segmenter: Segmenter | None = None,
    on_step: OnStep = stay_quiet,
    *,
    teacher: Opinion | None = None,
) -> Prelabels:
    """Write a Labelme file beside each picture, unless there is one that a person has saved.

    With a ``teacher``, such as ``preparing.teacher.Teacher()``, the labels are of both opinions.
    """
    folder = user_path(folder)
    pictures = list_files(folder, PICTURE_SUFFIXES)
    if not pictures:
        raise InputError(f"{folder} holds no pictures")
    check_writable(folder)
    segmenter, done = segmenter or Segmenter(), Prelabels()
    sharing = Counter(picture.with_suffix("") for picture in pictures)
    for count, picture in enumerate(pictures):
        on_step(count / len(pictures), f"{count}/{len(pictures)} frames")
        target = picture.with_suffix(".json")
        try:
            if sharing[picture.with_suffix("")] > 1:
                raise InputError(f"{picture}: another picture would share {target.name}")
            if not _is_ours(target):
                done.edited.append(picture)
                continue
            result = segmenter(picture)
            if result.chances is None:
                raise InputError(f"{picture}: not labelled, as {result.problem}")
            mask, doubt = first_labels(result, segmenter.info, teacher)
            shapes = mask_to_shapes(mask, result.classes)
            with atomic_write(target) as scratch:
                scratch.write_bytes(
                    model_labelled_text(shapes, picture.name, result.mask.shape).encode()
                )
            done.ranking.append((picture, doubt))
        except InputError as error:
            done.problems.append(str(error))

    done.ranking.sort(key=lambda entry: -entry[1])
    names = (folder / (f"review-{i}.csv" if i > 1 else "review.csv") for i in itertools.count(1))
    # A person may keep notes in an earlier one.
    done.review = next(path for path in names if not path.exists())
    with done.review.open("x", newline="", encoding="utf-8", errors="replace") as file:
        rows = [spreadsheet_row(str(p.relative_to(folder)), round(d, 5)) for p, d in done.ranking]
        csv.writer(file).writerows([["picture", "uncertainty"], *rows])
    return done


def first_labels(
    result: Result, info: ModelInfo, teacher: Opinion | None
) -> tuple[UInt8Array, float]:
    """A usable frame's mask, and the share of it on which the model is likely to be wrong."""
    assert result.chances is not None
    if teacher is None:
        return result.mask, _uncertainty(result.chances, result.mask)
    mask = with_second_opinion(result, info, teacher)
    return mask, float(((mask != result.mask) | (mask == UNKNOWN)).mean())


def _uncertainty(probabilities: NDArray[np.float32], mask: UInt8Array) -> float:
    """The mean chance of another class, and 1 where the network can't see."""
    unknown = float((mask == UNKNOWN).mean())
    return unknown + (1 - unknown) * (1 - float(probabilities.max(0).mean()))


def _is_ours(path: Path) -> bool:
    try:
        return not path.exists() or LabelmeFile.read(path).is_model_labelled()
    except InputError:
        return False

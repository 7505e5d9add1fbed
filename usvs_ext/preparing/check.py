"""Everything that is wrong with a set, and what is in it, from one pass."""

from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from usvs_ext.core.errors import InputError
from usvs_ext.core.files import PathLike, check_writable, user_path
from usvs_ext.core.model_info import UNKNOWN, ClassInfo
from usvs_ext.core.progress import OnStep, stay_quiet
from usvs_ext.data.dataset import Classes, open_dataset
from usvs_ext.data.samples import Labelled, Sample, spread
from usvs_ext.media.pictures import UInt8Array
from usvs_ext.media.sheets import thumbnail, write_sheet
from usvs_ext.preparing.leaks import find_leaks, miniature

SHEET_FRAMES = 24


@dataclass
class SplitFacts:
    """One split's readable frames, and its pixels by class id (``UNKNOWN`` for ignored ones)."""

    frames: int = 0
    model_labelled: int = 0
    blended_pixels: int = 0
    boxes: int = 0
    pixels: Any = field(default_factory=lambda: np.zeros(UNKNOWN + 1, np.int64))


@dataclass
class Findings:
    """``problems`` stop training. ``leaks`` don't, but make the score flatter the model."""

    classes: tuple[ClassInfo, ...]
    splits: dict[str, SplitFacts]
    problems: list[str]
    leaks: list[tuple[str, str]]


class _Seen(NamedTuple):
    """What is kept of a sample."""

    pixels: np.ndarray
    """How many each id has."""
    blended: int
    by_model: bool
    miniature: UInt8Array
    boxes: int


def check(
    data: PathLike,
    sheet: PathLike | None = None,
    classes: Classes = None,
    on_step: OnStep = stay_quiet,
) -> Findings:
    """Read every sample. ``sheet`` is a new picture file for a spread of them, tinted by class."""
    sheet = user_path(sheet) if sheet else None
    if sheet and (sheet.exists() or sheet.suffix.lower() not in (".png", ".jpg")):
        raise InputError(f"the sheet must be a new .png or .jpg file, got {sheet}")
    if sheet:
        check_writable(sheet)
    dataset = open_dataset(data, classes)
    findings = Findings(dataset.labels.classes, {}, list(dataset.problems), [])

    def look(sample: Labelled) -> _Seen:
        pixels = np.bincount(sample.mask.ravel(), minlength=UNKNOWN + 1)
        boxes = 0 if sample.boxes is None else len(sample.boxes)
        return _Seen(pixels, sample.blended, sample.by_model, miniature(sample), boxes)

    good: dict[str, list[tuple[Sample, Any]]] = {}
    done, total = 0, len(dataset.samples)
    for name, samples in dataset.splits.items():
        facts = findings.splits[name] = SplitFacts()
        good[name] = []
        for sample, seen in zip(samples, dataset.scan(samples, look), strict=True):
            done += 1
            on_step(done / total, f"{done}/{total} frames")
            if isinstance(seen, InputError):
                findings.problems.append(str(seen))
                continue
            facts.frames += 1
            facts.pixels += seen.pixels
            facts.blended_pixels += seen.blended
            facts.model_labelled += seen.by_model
            facts.boxes += seen.boxes
            good[name].append((sample, seen.miniature))

    for first, second in combinations(good.values(), 2):
        pairs = find_leaks([m for _, m in second], [m for _, m in first])
        findings.leaks += [(_file_of(second[i][0]), _file_of(first[j][0])) for i, j in pairs]
    if sheet:
        cells = []
        for sample in spread([s for split in good.values() for s, _ in split], SHEET_FRAMES):
            read = sample.read(dataset.labels)
            cells.append((sample.name, thumbnail(read.tinted(findings.classes))))
        sheet.parent.mkdir(parents=True, exist_ok=True)
        write_sheet(sheet, cells, 4)
    return findings


def _file_of(sample: Sample) -> str:
    """One that is its own, as a COCO file is not."""
    return sample.picture or sample.label

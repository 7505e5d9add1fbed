"""Where the masks that are scored come from: a model, or a folder."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from usvs_ext.core.errors import InputError, refuse
from usvs_ext.core.files import list_files
from usvs_ext.core.model_info import MARITIME_CLASSES, UNKNOWN, ClassInfo
from usvs_ext.data.dataset import settle_255
from usvs_ext.data.labels import Labels, is_coloured
from usvs_ext.data.samples import files_by_name
from usvs_ext.evaluation.protocols import mods
from usvs_ext.inference.segmenter import Segmenter
from usvs_ext.media.masks import MASK_SUFFIXES, mask_notes, open_mask
from usvs_ext.media.pictures import UInt8Array

CURVE = (-3.0, -2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0, 3.0)
LARS_COLORS = tuple(c.color for c in MARITIME_CLASSES)
BENCHMARK_COLORS = Labels(
    MARITIME_CLASSES,
    {color: i for colors in (LARS_COLORS, mods.COLORS) for i, color in enumerate(colors)},
)

Stage = str | float
"""A name, or a sensitivity on the curve."""


@dataclass
class Predictor:
    classes: tuple[ClassInfo, ...]
    _masks: Callable[[str, UInt8Array], dict[Stage, UInt8Array]]
    unusable_frames: int = 0
    """Of those asked for so far."""

    def masks(self, name: str, picture: UInt8Array) -> dict[Stage, UInt8Array]:
        """A picture's mask at each stage. The last is the one that users get."""
        masks = self._masks(name, picture)
        self.unusable_frames += bool([*masks.values()][-1].min() == UNKNOWN)
        return masks


def from_model(segmenter: Segmenter, curve: bool) -> Predictor:
    variants: dict[Stage, dict[str, Any]] = {s: {"sensitivity": s} for s in CURVE if curve}
    variants["before_recoloring"] = {"refine": "off"}

    def masks(name: str, picture: UInt8Array) -> dict[Stage, UInt8Array]:
        result = segmenter(picture)
        revised = zip(variants, segmenter.revise(result, *variants.values()), strict=True)
        return {key: own.mask for key, own in revised} | {"after_recoloring": result.mask}

    return Predictor(segmenter.info.classes, masks)


def from_folder(folder: Path, names: Sequence[str], labels: Labels, suffix: str = "") -> Predictor:
    """The masks of these names, perhaps with the ``suffix``. ``labels`` are the set's."""
    folder = folder / "masks" if (folder / "results.jsonl").exists() else folder
    files = files_by_name(folder, list_files(folder, MASK_SUFFIXES))
    found = {name: files.get(name) or files.get(name + suffix) or [] for name in names}
    refuse([f"{folder}/{name}.png is missing" for name, paths in found.items() if not paths])
    labels = _labels_of([paths[0] for paths in found.values()], labels)

    def masks(name: str, picture: UInt8Array) -> dict[Stage, UInt8Array]:
        path, (height, width) = Path(found[name][0]), picture.shape[:2]
        stored = open_mask(path)
        try:
            mask = labels.decode(stored)[0]
            if (stored.width - stored.height) * (width - height) < 0:
                raise InputError("it is turned on its side: masks must match the upright picture")
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        resized = cv2.resize(mask, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
        return {"predictions": np.asarray(resized)}

    return Predictor(labels.classes, masks)


def _labels_of(paths: Sequence[str], of_set: Labels) -> Labels:
    """What the masks' values mean: by their own notes, their colours, or else as the set's do."""
    first = open_mask(Path(paths[0]))
    if own := mask_notes(first)[0]:
        return Labels.in_order(own)
    if is_coloured(first) and not any(isinstance(value, tuple) for value in of_set.meanings):
        return BENCHMARK_COLORS
    ids = {value: index for value, index in of_set.meanings.items() if index != UNKNOWN}
    if len(of_set.classes) == 2 and ids.keys() in ({0, 1}, {0, 255}):
        # Either side may write its second class as 1 or as 255, whatever the other does.
        return settle_255(Labels(of_set.classes, {0: ids[0], 1: 1 - ids[0]}), paths)
    return of_set


def by_role(mask: UInt8Array, classes: Iterable[ClassInfo]) -> UInt8Array:
    """In the ids of ``MARITIME_CLASSES``. What is neither water nor sky is obstacle."""
    ids, table = {c.role: i for i, c in enumerate(MARITIME_CLASSES)}, np.zeros(256, np.uint8)
    for index, c in enumerate(classes):
        table[index] = ids.get(c.role, ids["obstacle"])
    return np.asarray(cv2.LUT(mask, table), np.uint8)

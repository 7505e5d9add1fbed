"""One labelled picture, and finding all those of a split."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from usvs_ext.core.boxes import Boxes
from usvs_ext.core.errors import InputError
from usvs_ext.core.files import list_files, read_lines
from usvs_ext.core.model_info import UNKNOWN, ClassInfo
from usvs_ext.data.formats.annotations import Annotated, draw_objects
from usvs_ext.data.formats.description import Part
from usvs_ext.data.formats.labelme import LabelmeFile, find_labelme_files
from usvs_ext.data.formats.object_files import read_objects
from usvs_ext.data.labels import Labels
from usvs_ext.media.masks import MASK_SUFFIXES, mask_notes, open_mask
from usvs_ext.media.pictures import PICTURE_SUFFIXES, UInt8Array, read_picture
from usvs_ext.media.sheets import tint


@dataclass(frozen=True)
class Labelled:
    """An upright RGB picture and its class ids, with ``UNKNOWN`` where a pixel is ignored."""

    picture: UInt8Array
    mask: UInt8Array
    blended: int = 0
    by_model: bool = False
    boxes: Boxes | None = None
    """Of its obstacles, in a set that marks nothing else."""

    def tinted(self, classes: Sequence[ClassInfo]) -> UInt8Array:
        """The picture with its labels drawn over it."""
        if self.boxes is None:
            return tint(self.picture, self.mask, classes)
        picture, line = self.picture.copy(), max(1, round(max(self.mask.shape) / 300))
        for left, top, right, bottom in np.rint(self.boxes).astype(int).tolist():
            cv2.rectangle(picture, (left, top), (right, bottom), (255, 40, 40), line)
        return picture


@dataclass(frozen=True, slots=True)
class Sample:
    """Where one picture and its labels are. Paths are kept as text, which is far smaller."""

    name: str
    label: str
    """A mask, or a Labelme file if there is no ``picture``."""
    picture: str | None = None
    panoptic: str | None = None
    annotated: Annotated | None = field(default=None, compare=False)

    def read(self, labels: Labels) -> Labelled:
        """Read both files. Any fault is an error that names the file."""
        if self.picture is None:
            file = LabelmeFile.read(Path(self.label))
            picture = file.picture()
            if labels.of_objects:
                nothing = np.full(picture.shape[:2], UNKNOWN, np.uint8)
                return Labelled(picture, nothing, boxes=file.boxes(picture.shape[:2]))
            return Labelled(
                picture, file.mask(picture.shape[:2], labels.classes), 0, file.is_model_labelled()
            )
        if self.annotated:
            picture = read_picture(self.picture)
            try:
                ids, boxes = draw_objects(self.annotated, picture.shape[:2], labels)
            except InputError as error:
                raise InputError(f"{self.label}, for {Path(self.picture).name}: {error}") from error
            return Labelled(picture, ids, boxes=boxes)
        picture, mask = read_picture(self.picture), open_mask(Path(self.label))
        try:
            if mask.size != picture.shape[1::-1]:
                sizes = (*mask.size, *picture.shape[1::-1])
                raise InputError("it is {}x{}, but its picture is {}x{}".format(*sizes))
            return Labelled(picture, *labels.decode(mask), mask_notes(mask)[1])
        except InputError as error:
            raise InputError(f"{self.label}: {error}") from error


def files_by_name(folder: Path, paths: list[Path]) -> dict[str, list[str]]:
    """Files by their path from ``folder``, less its suffix."""
    found, start = defaultdict(list), len(folder.parts)
    for path in paths:
        found["/".join([*path.parts[start:-1], path.stem])].append(str(path))
    return dict(found)


def find_samples(part: Part, mask_suffix: str) -> tuple[list[Sample], list[str]]:
    """A split's samples in natural order, and a message for each file that can't be paired."""
    objects = read_objects(part.objects, part.objects.parents[:2]) if part.objects else {}
    if part.objects:
        suffix = ""
        named = labels = files_by_name(part.objects, list(objects))
    elif part.labelme:
        suffix = ""
        named = labels = files_by_name(part.labelme, list(find_labelme_files(part.labelme)))
    else:
        assert part.images and part.masks
        suffix = mask_suffix
        named = files_by_name(part.images, list_files(part.images, PICTURE_SUFFIXES))
        labels = files_by_name(part.masks, list_files(part.masks, MASK_SUFFIXES))
        if part.images.samefile(part.masks):
            if not suffix:
                raise InputError(
                    f"masks share {part.images} with pictures, so `mask_suffix` is needed"
                )
            named = {name: paths for name, paths in named.items() if not name.endswith(suffix)}
    names = list(named)
    if part.list:
        lines = (line.replace("\\", "/") for line in read_lines(part.list))
        names = list({n if n in named else os.path.splitext(n)[0]: 0 for n in lines})  # noqa: PTH122

    samples, problems = [], []
    for name in names:
        label, own = labels.get(name + suffix, []), named.get(name, [])
        if not own:
            place = part.labelme or part.objects or part.images
            problems.append(f"{part.list} lists {name!r}, which is not in {place}")
        elif not label:
            problems.append(f"{own[0]} has no mask: expected {part.masks}/{name}{suffix}.png")
        elif len(own) > 1 or len(label) > 1:
            problems.append(f"{' and '.join(own if len(own) > 1 else label)} share one name")
        elif objects:
            annotated = objects[Path(own[0])]
            samples.append(Sample(name, annotated.file, own[0], None, annotated))
        else:
            panoptic = f"{part.panoptic}/{name}.png" if part.panoptic else None
            samples.append(Sample(name, label[0], None if part.labelme else own[0], panoptic))
    return samples, problems


def spread(samples: Sequence[Sample], most: int) -> Sequence[Sample]:
    """No more than ``most`` of the samples, evenly spaced."""
    return samples[:: max(1, -(-len(samples) // most))]

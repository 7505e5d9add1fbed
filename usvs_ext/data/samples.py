"""One labelled picture, and finding all those of a split."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from usvs_ext.core.errors import InputError
from usvs_ext.core.files import list_files, read_lines
from usvs_ext.data.formats.description import Part
from usvs_ext.data.formats.labelme import LabelmeFile, find_labelme_files
from usvs_ext.data.labels import Labels
from usvs_ext.media.masks import MASK_SUFFIXES, mask_notes, open_mask
from usvs_ext.media.pictures import PICTURE_SUFFIXES, Pixels, read_picture


@dataclass(frozen=True)
class Labelled:
    """An upright RGB picture and its class ids, with ``UNKNOWN`` where a pixel is ignored."""

    picture: Pixels
    mask: Pixels
    blended: int = 0
    by_model: bool = False


@dataclass(frozen=True, slots=True)
class Sample:
    """Where one picture and its labels are. Paths are kept as text, which is far smaller."""

    name: str
    label: str
    """A mask, or a Labelme file if there is no ``picture``."""
    picture: str | None = None
    panoptic: str | None = None

    def read(self, labels: Labels) -> Labelled:
        """Read both files. Any fault is an error that names the file."""
        if self.picture is None:
            file = LabelmeFile.read(Path(self.label))
            picture = file.picture()
            return Labelled(
                picture, file.mask(picture.shape[:2], labels.classes), 0, file.is_model_labelled()
            )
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
    if part.labelme:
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
            problems.append(
                f"{part.list} lists {name!r}, which is not in {part.labelme or part.images}"
            )
        elif not label:
            problems.append(f"{own[0]} has no mask: expected {part.masks}/{name}{suffix}.png")
        elif len(own) > 1 or len(label) > 1:
            problems.append(f"{' and '.join(own if len(own) > 1 else label)} share one name")
        else:
            panoptic = f"{part.panoptic}/{name}.png" if part.panoptic else None
            samples.append(Sample(name, label[0], None if part.labelme else own[0], panoptic))
    return samples, problems


def spread(samples: Sequence[Sample], most: int) -> Sequence[Sample]:
    """No more than ``most`` of the samples, evenly spaced."""
    return samples[:: max(1, -(-len(samples) // most))]

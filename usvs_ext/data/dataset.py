"""Finding and checking the pictures and masks of a labelled folder."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from usvs_ext.errors import InputError
from usvs_ext.files import list_files
from usvs_ext.media.masks import read_mask
from usvs_ext.media.pictures import PICTURE_SUFFIXES, Pixels, read_picture
from usvs_ext.model_info import MARITIME_CLASSES, UNKNOWN

MASTR_IGNORE = 4
PROBLEMS_SHOWN = 20


@dataclass(frozen=True)
class Sample:
    """One picture and its mask, in MaSTr1325's ids."""

    picture: Path
    mask: Path

    def read(self) -> tuple[Pixels, Pixels]:
        """The RGB picture and its class ids, with ignored pixels set to ``UNKNOWN``."""
        picture, mask = read_picture(self.picture), read_mask(self.mask)
        if mask.shape != picture.shape[:2]:
            raise InputError(f"{self.mask}: its size differs from that of {self.picture.name}")
        mask[mask == MASTR_IGNORE] = UNKNOWN
        strange = np.unique(mask[(mask >= len(MARITIME_CLASSES)) & (mask != UNKNOWN)])
        if strange.size:
            raise InputError(f"{self.mask}: values {strange.tolist()} are not classes")
        return picture, mask


def find_samples(folder: Path) -> list[Sample]:
    """The pairs ``images/NAME.*`` and ``masks/NAMEm.png``, each read once to prove it whole."""
    pictures = list_files(folder / "images", PICTURE_SUFFIXES)
    if not pictures:
        raise InputError(f"{folder / 'images'} holds no pictures")
    samples, problems = [], []
    for picture in pictures:
        name = picture.relative_to(folder / "images").with_name(f"{picture.stem}m.png")
        samples.append(Sample(picture, folder / "masks" / name))
        try:
            samples[-1].read()
        except InputError as problem:
            problems.append(str(problem))
    if problems:
        heading = f"{len(problems)} of {len(samples)} samples in {folder} can't be used:"
        raise InputError("\n  ".join([heading, *problems[:PROBLEMS_SHOWN]]))
    return samples

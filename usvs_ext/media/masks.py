"""Class masks on disk: one id a pixel, saved with a palette so that viewers show colours."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from usvs_ext.errors import InputError
from usvs_ext.media.pictures import Pixels, open_picture
from usvs_ext.model_info import UNKNOWN, ClassInfo


def palette(classes: Sequence[ClassInfo]) -> Pixels:
    """A (256, 3) table of each id's colour. Unknown is grey."""
    colors = np.zeros((256, 3), np.uint8)
    colors[: len(classes)] = [c.color for c in classes]
    colors[UNKNOWN] = 128
    return colors


def read_mask(path: Path) -> Pixels:
    """The ids in a palette or 8-bit grey file, as an (H, W) array."""
    with open_picture(path) as picture:
        if picture.mode not in ("P", "L"):
            raise InputError(f"a mask must be a palette or 8-bit grey picture, not {picture.mode}")
        return np.array(ImageOps.exif_transpose(picture))


def write_mask(path: Path, mask: Pixels, classes: Sequence[ClassInfo]) -> None:
    """Save ids as a palette PNG."""
    picture = Image.fromarray(mask)
    picture.putpalette(palette(classes).tobytes())
    picture.save(path, format="PNG", compress_level=1)

"""Class masks on disk: one id a pixel, saved with a palette so that viewers show colours."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps
from PIL.PngImagePlugin import PngInfo

from usvs_ext.core.errors import DAMAGE, InputError
from usvs_ext.core.model_info import UNKNOWN, ClassInfo, Role
from usvs_ext.media.pictures import UInt8Array, open_picture

MASK_SUFFIXES = frozenset({".png", ".bmp", ".tif", ".tiff", ".gif", ".pgm"})
"""Formats that keep values exactly."""


def palette(classes: Sequence[ClassInfo]) -> UInt8Array:
    """A (256, 3) table of each id's colour. Unknown is grey."""
    colors = np.zeros((256, 3), np.uint8)
    colors[: len(classes)] = [c.color for c in classes]
    colors[UNKNOWN] = 128
    return colors


def with_role(mask: UInt8Array, classes: Sequence[ClassInfo], role: Role) -> UInt8Array:
    """1 where the mask's class has this role, and 0 elsewhere."""
    ids = [i for i, c in enumerate(classes) if c.role == role]
    if len(ids) == 1:  # several times as fast as a table
        return (mask == ids[0]).view(np.uint8)
    table = np.zeros(256, np.uint8)
    table[ids] = 1
    return np.asarray(cv2.LUT(mask, table), np.uint8)


def open_mask(path: Path) -> Image.Image:
    """A mask file, decoded and upright, in its own mode."""
    with open_picture(path) as picture:
        return ImageOps.exif_transpose(picture)


def write_mask(path: Path, mask: UInt8Array, classes: Sequence[ClassInfo], by_model: bool) -> None:
    """Save ids as a palette PNG that names its classes, and says whether a model made it."""
    picture, notes = Image.fromarray(mask), PngInfo()
    picture.putpalette(palette(classes).tobytes())
    about = {"format_version": 1, "classes": list(map(asdict, classes)), "model_labelled": by_model}
    notes.add_text("usvs", json.dumps(about))
    picture.save(path, format="PNG", compress_level=1, compress_type=zlib.Z_RLE, pnginfo=notes)


def mask_notes(mask: Image.Image) -> tuple[tuple[ClassInfo, ...], bool]:
    """The classes that a mask from ``write_mask`` names, and whether it is model-labelled."""
    if "usvs" not in mask.info:
        return (), False
    try:
        about = json.loads(mask.info["usvs"])
        return tuple(map(ClassInfo.from_dict, about["classes"])), about["model_labelled"]
    except DAMAGE as error:
        raise InputError(f"a mask has damaged notes ({error!r})") from error

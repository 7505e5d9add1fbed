"""Pictures for people to look at: tinted frames, and sheets of them."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageOps

from usvs_ext.core.model_info import ClassInfo
from usvs_ext.media.masks import palette
from usvs_ext.media.pictures import UInt8Array

CELL = (320, 240)
CAPTION_HEIGHT = 16


def tint(
    picture: UInt8Array, mask: UInt8Array, classes: Sequence[ClassInfo], opacity: float = 0.4
) -> UInt8Array:
    """The picture with each pixel's class colour laid over it."""
    colors = cv2.applyColorMap(mask, palette(classes)[:, None])
    return np.asarray(cv2.addWeighted(picture, 1 - opacity, colors, opacity, 0))


def thumbnail(picture: UInt8Array) -> Image.Image:
    """The picture at the size of a sheet's cell."""
    return ImageOps.pad(Image.fromarray(picture), CELL, color="white")


def write_sheet(path: Path, cells: Sequence[tuple[str, Image.Image]], columns: int) -> None:
    """Save thumbnails in a grid, each under its caption."""
    width, height = CELL[0] + 2, CELL[1] + CAPTION_HEIGHT
    sheet = Image.new("RGB", (columns * width, max(1, -(-len(cells) // columns)) * height), "white")
    for i, (caption, picture) in enumerate(cells):
        left, top = i % columns * width, i // columns * height
        sheet.paste(picture, (left, top + CAPTION_HEIGHT))
        ImageDraw.Draw(sheet).text((left + 2, top + 2), " ".join(caption.split())[-56:], "black")
    sheet.save(path)

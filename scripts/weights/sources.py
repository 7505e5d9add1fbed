"""The pictures that the bundled weights learn from, and the ids of their labels."""

from pathlib import Path

import cv2
import numpy as np

from usvs_ext.core.model_info import UNKNOWN
from usvs_ext.media.pictures import UInt8Array, read_picture

OBSTACLE, WATER, SKY = range(3)
HELD_OUT = 8
"""Every eighth photo is kept for scoring."""


def photos(data: Path, kind: str) -> list[Path]:
    """The photos of one kind that may be trained on."""
    paths = sorted((data / "photos" / kind).iterdir())
    return [path for i, path in enumerate(paths) if i % HELD_OUT]


def mastr_frames(data: Path, split: str = "train") -> list[Path]:
    return sorted((data / "mastr" / split / "images").iterdir())


def mastr_mask(frame: Path) -> UInt8Array:
    mask = read_mask(frame.parents[1] / "masks" / f"{frame.stem}m.png")
    return np.where(mask > SKY, UNKNOWN, mask).astype(np.uint8)


def read_mask(path: Path) -> UInt8Array:
    return cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)


def resized(picture: UInt8Array | Path, width: int, height: int) -> UInt8Array:
    picture = read_picture(picture)
    way = cv2.INTER_AREA if width < picture.shape[1] else cv2.INTER_CUBIC
    return cv2.resize(picture, (width, height), interpolation=way)

"""Random changes of view and light, applied to a picture and its mask together."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from usvs_ext.core.model_info import UNKNOWN
from usvs_ext.media.pictures import UInt8Array

MAX_ROLL_DEGREES = 20
ZOOM_RANGE = (0.9, 1.35)
CLOSE_UP, SQUEEZE = 2.2, 0.5
"""The most that a few pictures are enlarged, and that a few are narrowed, which sharpens them."""


def change_view(
    picture: UInt8Array,
    mask: UInt8Array,
    size: tuple[int, int],
    rng: np.random.Generator,
    strong: bool = True,
) -> tuple[UInt8Array, UInt8Array]:
    """Resize to ``size`` with a random flip, and if ``strong`` a roll, zoom and shift."""
    height, width = size
    if picture.shape[0] > 2 * height:  # warping alone would alias
        picture = np.asarray(cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA))
    roll = rng.uniform(-1, 1) * MAX_ROLL_DEGREES * (rng.random() < 0.5) * strong
    zoom = np.full(2, rng.uniform(*ZOOM_RANGE) if strong else 1.0)
    if strong and rng.random() < 0.15:
        zoom *= rng.uniform(1, CLOSE_UP / ZOOM_RANGE[1], 2)
    elif strong and rng.random() < 0.25:
        zoom[0] *= rng.uniform(SQUEEZE, 1)
    turn = cv2.getRotationMatrix2D((0, 0), roll, 1)[:, :2] * zoom * [rng.choice([-1, 1]), 1]
    room = abs(zoom - 1) / 2 * np.array([width, height])
    centre = np.array([width - 1, height - 1]) / 2 + rng.uniform(-1, 1, 2) * room

    def warp(source: UInt8Array, flags: int) -> UInt8Array:
        extent = np.array(source.shape[1::-1])
        linear = turn * ([width, height] / extent)
        matrix = np.column_stack([linear, centre - linear @ (extent - 1) / 2])
        warped = cv2.warpAffine(source, matrix, (width, height), None, flags, cv2.BORDER_REFLECT)
        return np.asarray(warped)

    # The picture is continued by mirroring. To the sides that is a true scene, and keeps its
    # labels; above and below it is upside down.
    linear = turn * ([width, height] / np.array(mask.shape[::-1]))
    back = np.linalg.inv(linear)[1].astype(np.float32)
    x, y = (
        np.arange(n, dtype=np.float32) - np.float32(c)
        for n, c in zip((width, height), centre, strict=True)
    )
    labels = warp(mask, cv2.INTER_NEAREST)
    labels[np.abs(back[0] * x + back[1] * y[:, None]) > len(mask) / 2] = UNKNOWN
    return warp(picture, cv2.INTER_LINEAR), labels


def change_light(
    picture: UInt8Array, rng: np.random.Generator, strong: bool = True
) -> NDArray[np.float32]:
    """Random exposure and colour, and if ``strong`` a camera's and the weather's faults.

    Returns values in 0–1.
    """
    if not strong:
        x = _mix(picture.astype(np.float32) / 255, np.eye(3), *rng.uniform(0.8, 1.2, 3))
        return x.clip(0, 1)
    if rng.random() < 0.12:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(10, 60))]
        picture = np.asarray(cv2.imdecode(cv2.imencode(".jpg", picture, quality)[1], 1))
    levels = (np.arange(256) / 255) ** np.exp(rng.uniform(-0.35, 0.35))
    x = cv2.LUT(picture, levels.astype(np.float32))
    saturation = 0.0 if rng.random() < 0.1 else np.exp(rng.uniform(-0.6, 0.7))
    order = np.eye(3)[rng.permutation(3)] if rng.random() < 0.1 else np.eye(3)
    hazy, dark = rng.random(2) < 0.1
    contrast = rng.uniform(0.35, 0.65) if hazy else rng.uniform(0.75, 1.4)
    gain = rng.uniform(0.25, 0.6) if dark else rng.uniform(0.75, 1.2) + 0.2 * hazy
    x = _mix(x, order, saturation, contrast, gain * rng.uniform(0.9, 1.1, (3, 1)))
    width = x.shape[1] / 512
    if rng.random() < 0.1:
        x = cv2.GaussianBlur(x, (0, 0), rng.uniform(1, 3.5) * width)
    elif rng.random() < 0.45:
        sharpen = rng.uniform(0, 2)
        x = cv2.addWeighted(x, 1 + sharpen, cv2.GaussianBlur(x, (5, 5), 1.2), -sharpen, 0)
    if rng.random() < 0.2:
        grain = [round(side / rng.choice([1, 2])) for side in x.shape[:2]]
        noise = rng.standard_normal((*grain, 3), dtype=np.float32) * (rng.uniform(0, 0.06) * gain)
        x = x + cv2.resize(noise, x.shape[1::-1])
    return np.clip(x, 0, 1).astype(np.float32, copy=False)


def _mix(
    x: NDArray[Any], order: NDArray[Any], saturation: float, contrast: float, gains: Any
) -> NDArray[Any]:
    colors = order @ (saturation * np.eye(3) + (1 - saturation) * np.array([0.299, 0.587, 0.114]))
    return cv2.transform(x, gains * np.column_stack([contrast * colors, [(1 - contrast) / 2] * 3]))

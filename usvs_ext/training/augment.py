"""Random changes of view and light, applied to a picture and its mask together."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from usvs_ext.media.pictures import Pixels
from usvs_ext.model_info import UNKNOWN

MAX_ROLL_DEGREES = 12
ZOOM_RANGE = (0.9, 1.35)


def change_view(
    picture: Pixels,
    mask: Pixels,
    size: tuple[int, int],
    rng: np.random.Generator,
    strong: bool = True,
) -> tuple[Pixels, Pixels]:
    """Resize to ``size`` with a random flip, and if ``strong`` a roll, zoom and shift."""
    height, width = size
    if picture.shape[0] > 2 * height:  # warping alone would alias
        picture = np.asarray(cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA))
    roll = rng.uniform(-1, 1) * MAX_ROLL_DEGREES * (rng.random() < 0.5) * strong
    zoom = rng.uniform(*ZOOM_RANGE) if strong else 1
    turn = cv2.getRotationMatrix2D((0, 0), roll, zoom)[:, :2] * [rng.choice([-1, 1]), 1]
    room = abs(zoom - 1) / 2 * np.array([width, height])
    centre = np.array([width - 1, height - 1]) / 2 + rng.uniform(-1, 1, 2) * room

    def warp(source: Pixels, flags: int, border: int) -> Pixels:
        extent = np.array(source.shape[1::-1])
        linear = turn * ([width, height] / extent)
        matrix = np.column_stack([linear, centre - linear @ (extent - 1) / 2])
        warped = cv2.warpAffine(source, matrix, (width, height), None, flags, border, (UNKNOWN,))
        return np.asarray(warped)

    return (
        warp(picture, cv2.INTER_LINEAR, cv2.BORDER_REFLECT),
        warp(mask, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT),
    )


def change_light(
    picture: Pixels, rng: np.random.Generator, strong: bool = True
) -> NDArray[np.float32]:
    """Random exposure and colour, and if ``strong`` sharpness and noise. Returns values in 0–1."""
    if not strong:
        return _mix(picture.astype(np.float32) / 255, np.eye(3), *rng.uniform(0.8, 1.2, 3)).clip(
            0, 1
        )
    levels = (np.arange(256) / 255) ** np.exp(rng.uniform(-0.35, 0.35))
    x = cv2.LUT(picture, levels.astype(np.float32))
    saturation = 0.0 if rng.random() < 0.08 else rng.uniform(0.5, 1.5)
    order = (
        np.eye(3)[rng.permutation(3)] if rng.random() < 0.15 else np.eye(3)
    )  # green, brown waters
    contrast = rng.uniform(0.65, 1.3)
    x = _mix(
        x, order, saturation, contrast, rng.uniform(0.65, 1.25) * rng.uniform(0.9, 1.1, (3, 1))
    )
    if rng.random() < 0.5:
        blur = rng.uniform(-2, 1)  # below zero it sharpens
        x = cv2.addWeighted(x, 1 - blur, cv2.GaussianBlur(x, (5, 5), 1.2), blur, 0)
    if rng.random() < 0.3:
        x = x + rng.standard_normal(x.shape, dtype=np.float32) * rng.uniform(0, 0.03)
    return np.clip(x, 0, 1).astype(np.float32, copy=False)


def _mix(
    x: NDArray[Any], order: NDArray[Any], saturation: float, contrast: float, gains: Any
) -> NDArray[Any]:
    colors = order @ (saturation * np.eye(3) + (1 - saturation) * np.array([0.299, 0.587, 0.114]))
    return cv2.transform(x, gains * np.column_stack([contrast * colors, [(1 - contrast) / 2] * 3]))

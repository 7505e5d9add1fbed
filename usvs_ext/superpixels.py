"""SLIC superpixels for NumPy pictures, with scikit-image's argument names. Needs no torch."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from usvs_ext import native
from usvs_ext.core.errors import InputError
from usvs_ext.core.slic_plan import MAX_SEGMENTS, SlicPlan, plan_slic

__all__ = ["slic"]


def slic(
    image: ArrayLike,
    n_segments: int = 100,
    compactness: float = 10.0,
    max_num_iter: int = 10,
    sigma: float | Sequence[float] = 0,
    *,
    enforce_connectivity: bool = True,
    min_size_factor: float = 0.5,
    start_label: int = 1,
    mask: ArrayLike | None = None,
    channel_axis: int | None = -1,
) -> NDArray[np.int32]:
    """Label a picture's superpixels, as ``skimage.segmentation.slic`` does.

    ``image`` is RGB or grey, and uint8, uint16 or float in 0–1. Returns (H, W) labels counted from
    ``start_label``; pixels outside ``mask`` get ``start_label - 1``. As in scikit-image, a grey
    picture's ``compactness`` is measured against brightness in 0–1, so 0.1 there is like 10 in RGB.
    """
    pixels = _channels_last(np.asarray(image), channel_axis)
    height, width, channels = pixels.shape
    if start_label not in (0, 1):
        raise InputError(f"start_label must be 0 or 1, got {start_label}")
    inside = None
    if mask is not None:
        inside = np.asarray(mask, bool).view(np.uint8)
        if inside.shape != (height, width):
            raise InputError(f"mask has shape {inside.shape}, but the picture {(height, width)}")
        if n_segments <= MAX_SEGMENTS and inside.any():  # n_segments counts those inside the mask
            n_segments = min(n_segments * inside.size // int(inside.sum()), MAX_SEGMENTS)
    plan = plan_slic(
        height,
        width,
        n_segments,
        compactness * (100 if channels == 1 else 1),
        max_num_iter,
        min_size_factor if enforce_connectivity else None,
        start_label,
    )
    return _label_pixels(_blur(_to_uint8(pixels), sigma), plan, inside)


def _label_pixels(
    pixels: NDArray[np.uint8], plan: SlicPlan, inside: NDArray[np.uint8] | None
) -> NDArray[np.int32]:
    """The kernel's labels for an (H, W, C) picture."""
    labels = np.empty(pixels.shape[:2], np.int32)
    mask = None if inside is None else inside[None, None]
    settings = native._C.SlicSettings(*plan)
    native.run("slic", pixels.transpose(2, 0, 1)[None], mask, settings, labels[None, None])
    return labels


def _channels_last(image: NDArray[Any], channel_axis: int | None) -> NDArray[Any]:
    if image.ndim == 2:
        return image[..., None]
    if image.ndim == 3 and channel_axis is not None and image.shape[channel_axis] in (1, 3):
        return np.moveaxis(image, channel_axis, -1)
    raise InputError(
        "expected a 2-D picture with 1 or 3 channels, "
        f"got shape {image.shape} with channel_axis={channel_axis}"
    )


def _to_uint8(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype.kind != "f" and pixels.dtype.name != "uint16":
        raise InputError(f"expected a uint8, uint16 or float picture, got {pixels.dtype}")
    low, high = float(pixels.min()), float(pixels.max())
    if pixels.dtype.kind == "f":
        if not -1e-3 <= low <= high <= 1.001:
            raise InputError(f"a float picture must be in the range 0–1, got {low:g} to {high:g}")
        low, high = 0, 1
    scaled = np.subtract(pixels, low, dtype=np.float32)
    scaled *= 255 / (high - low or 1)
    return np.rint(scaled, out=scaled).astype(np.uint8)


def _blur(pixels: NDArray[np.uint8], sigma: float | Sequence[float]) -> NDArray[np.uint8]:
    sigmas = np.atleast_1d(sigma).tolist()
    if len(sigmas) not in (1, 2) or not all(0 <= value <= 1000 for value in sigmas):
        raise InputError(f"sigma must be one or two numbers from 0 to 1000, got {sigma}")
    if not any(sigmas):
        return pixels
    import cv2  # only here: it takes longer to import than SLIC takes to run

    down, across = sigmas[0], sigmas[-1]
    size = [2 * math.ceil(3 * value) + 1 for value in (across, down)]
    blurred = cv2.GaussianBlur(pixels, size, across, sigmaY=down, borderType=cv2.BORDER_REFLECT)
    return np.asarray(blurred, np.uint8).reshape(pixels.shape)

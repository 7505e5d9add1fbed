"""SLIC superpixels for NumPy pictures, with scikit-image's argument names. Needs no torch."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from usvs_ext import native
from usvs_ext.core.errors import InputError
from usvs_ext.core.slic_plan import MAX_SEGMENTS, SlicPlan, plan_slic

__all__ = ["slic"]
GRID_TRIES, NEAR_ENOUGH = 5, 0.25


def slic(
    image: ArrayLike,
    n_segments: float = 100,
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

    As there, a grey picture's ``compactness`` is measured against brightness in 0–1, so 0.1 is like
    10 in RGB.

    Args:
        image: RGB or grey, as uint8, uint16 or floats in 0–1.
        n_segments: About how many superpixels to make.
        compactness: Higher gives squarer ones, which follow colour less.
        max_num_iter: The rounds of k-means.
        sigma: Of a blur beforehand, as one number or as (down, across).
        enforce_connectivity: Whether each label is made one piece.
        min_size_factor: A piece under this share of the mean size joins a neighbour.
        start_label: 0 or 1.
        mask: (H, W). Only where it is true is labelled.
        channel_axis: Of a picture with three axes.

    Returns:
        (H, W) int32 labels, with ``start_label - 1`` outside the mask.

    Raises:
        InputError: If the picture or a setting can't be used.
    """
    pixels = _channels_last(np.asarray(image), channel_axis)
    height, width, channels = pixels.shape
    if start_label not in (0, 1):
        raise InputError(f"start_label must be 0 or 1, got {start_label}")
    if not float(n_segments).is_integer():
        raise InputError(f"n_segments must be a whole number, got {n_segments}")
    n_segments = int(n_segments)

    def plan_for(cells: int) -> SlicPlan:
        merging = min_size_factor if enforce_connectivity else None
        scaled = compactness * (100 if channels == 1 else 1)
        return plan_slic(height, width, cells, scaled, max_num_iter, merging, start_label)

    plan = plan_for(n_segments)
    if mask is None:
        return _label_pixels(_blur(_stretched(pixels), sigma), plan, None)
    inside = np.asarray(mask, bool)
    if inside.shape != (height, width):
        raise InputError(f"mask has shape {inside.shape}, but the picture {(height, width)}")
    if not inside.any():
        return np.full(inside.shape, start_label - 1, np.int32)
    pixels = np.where(inside[..., None], pixels, pixels[inside][0])  # the rest may be NaN
    return _label_inside(_blur(_stretched(pixels), sigma), inside, n_segments, plan_for)


def _label_inside(
    pixels: NDArray[np.uint8],
    inside: NDArray[np.bool_],
    n_segments: int,
    plan_for: Callable[[int], SlicPlan],
) -> NDArray[np.int32]:
    """About ``n_segments`` labels with no gaps. A thin mask needs a few tries to find its grid."""
    (rows, columns), (height, width) = np.nonzero(inside), inside.shape
    cells, least_miss = n_segments * inside.size / len(rows), math.inf
    for _ in range(GRID_TRIES):
        plan = plan_for(min(math.ceil(cells), MAX_SEGMENTS))
        places = rows * plan.rows // height * plan.columns + columns * plan.columns // width
        touched = np.count_nonzero(np.bincount(places)) / (plan.rows * plan.columns)
        filled = len(rows) / inside.size / touched  # of a cell that the mask touches
        plan = plan._replace(min_size=math.ceil(plan.min_size * filled))
        labels = _label_pixels(pixels, plan, inside.view(np.uint8))
        used, ranks = np.unique(labels[inside], return_inverse=True)
        labels[inside] = ranks + plan.first_label
        if (miss := abs(len(used) / n_segments - 1)) < least_miss:
            best, least_miss = labels, miss
        if miss <= NEAR_ENOUGH or inside.all():
            break
        cells *= n_segments / len(used)
    return best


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


def _stretched(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    """From its darkest value to its lightest, as scikit-image has it."""
    if pixels.dtype.kind != "f" and pixels.dtype.name not in ("uint8", "uint16"):
        raise InputError(f"expected a uint8, uint16 or float picture, got {pixels.dtype}")
    low, high = float(pixels.min()), float(pixels.max())
    if pixels.dtype.kind == "f" and not -1e-3 <= low <= high <= 1.001:
        raise InputError(f"a float picture must be in the range 0–1, got {low:g} to {high:g}")
    if pixels.dtype == np.uint8 and (low, high) == (0, 255):
        return pixels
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

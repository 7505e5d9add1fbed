"""The parts of the frame that show the boat itself."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from usvs_ext.errors import InputError
from usvs_ext.files import PathLike
from usvs_ext.media.masks import open_mask
from usvs_ext.media.pictures import Pixels, same_shape

MOST_COVERED, MOST_GREY = 0.6, 0.05

HullLike = PathLike | Image.Image | NDArray[np.generic]


class Hull:
    """A picture that is white on the hull and black elsewhere, or opaque on it alone."""

    def __init__(self, source: HullLike) -> None:
        name = "the hull mask"
        if not isinstance(source, np.ndarray | Image.Image):
            name, source = str(source), open_mask(Path(source).expanduser())
        values = _coverage(source) if isinstance(source, Image.Image) else source
        values = values[..., :3].max(2) if values.ndim == 3 else values
        if values.ndim != 2 or not values.any():
            raise InputError(f"{name} marks no hull: it must be a picture that is white there")
        shares = values / values.max()
        if ((shares > 0.2) & (shares < 0.8)).mean() > MOST_GREY:
            raise InputError(
                f"{name} must be white on the hull and black elsewhere, with no picture"
            )
        self._drawn = self._last = (shares > 0.5).view(np.uint8)
        if self._drawn.mean() > MOST_COVERED:
            raise InputError(f"{name} hides most of the view: the hull must be white, not the rest")

    def at(self, height: int, width: int) -> Pixels:
        """1 on the hull, for a frame of this size."""
        mask = self._last
        if mask.shape != (height, width):
            if not same_shape(self._drawn.shape, (height, width)):
                drawn = "{1}x{0}".format(*self._drawn.shape)
                raise InputError(
                    f"the hull mask, {drawn}, is not the shape of a {width}x{height} frame"
                )
            resized = cv2.resize(self._drawn * 255, (width, height), interpolation=cv2.INTER_AREA)
            mask = self._last = (resized > 0).view(np.uint8)
        return mask


def _coverage(picture: Image.Image) -> NDArray[np.generic]:
    if picture.mode.startswith(("I", "F")):
        return np.asarray(picture)
    pixels = np.asarray(picture.convert("RGBA"))
    return pixels[..., 3] if pixels[..., 3].min() == 0 else pixels[..., :3]

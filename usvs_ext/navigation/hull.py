"""The parts of the frame that show the boat itself."""

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from usvs_ext.core.errors import InputError
from usvs_ext.core.files import PathLike, user_path
from usvs_ext.media.masks import open_mask
from usvs_ext.media.pictures import UInt8Array, same_shape

MOST_COVERED, MOST_GREY = 0.6, 0.05

HullLike = PathLike | Image.Image | NDArray[np.generic]
Box = tuple[slice, slice]


class Hull:
    """A picture that is white on the hull and black elsewhere, or opaque on it alone."""

    def __init__(self, source: HullLike) -> None:
        name = "the hull mask"
        if not isinstance(source, np.ndarray | Image.Image):
            name, source = str(source), open_mask(user_path(source))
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
        self._stand_ins: tuple[tuple[int, ...], Box, NDArray[np.int16]] | None = None
        if self._drawn.mean() > MOST_COVERED:
            raise InputError(f"{name} hides most of the view: the hull must be white, not the rest")

    def at(self, height: int, width: int) -> UInt8Array:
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

    def painted_out(self, frame: UInt8Array) -> UInt8Array:
        """A copy with the view continued over the hull, which then can't sway the network."""
        kept = self._stand_ins
        if kept is None or kept[0] != frame.shape:
            kept = self._stand_ins = frame.shape, *_stand_ins(self.at(*frame.shape[:2]))
        _, box, places = kept
        painted = frame.copy()
        painted[box] = cv2.remap(frame, places, None, cv2.INTER_NEAREST)  # type: ignore[call-overload]
        return painted


def _stand_ins(hull: UInt8Array) -> tuple[Box, NDArray[np.int16]]:
    """The box round the hull, and for each pixel in it the (x, y) of the nearest in view."""
    left, top, width, height = cv2.boundingRect(hull)
    box = np.s_[top : top + height, left : left + width]
    _, nearest = cv2.distanceTransformWithLabels(
        hull, cv2.DIST_L2, cv2.DIST_MASK_5, labelType=cv2.DIST_LABEL_PIXEL
    )
    in_view = np.argwhere(hull == 0)[:, ::-1].astype(np.int16)  # in the order of their labels
    return box, in_view[np.asarray(nearest[box], np.int32) - 1]


def _coverage(picture: Image.Image) -> NDArray[np.generic]:
    if picture.mode.startswith(("I", "F")):
        return np.asarray(picture)
    pixels = np.asarray(picture.convert("RGBA"))
    return pixels[..., 3] if pixels[..., 3].min() == 0 else pixels[..., :3]

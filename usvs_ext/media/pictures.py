"""The one way in for pictures: whatever is given becomes upright RGB uint8."""

import io
import os
import struct
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from usvs_ext.core.errors import DAMAGE, InputError
from usvs_ext.core.files import read_bytes, user_path
from usvs_ext.core.slic_plan import MAX_PIXELS, MAX_SIDE

PICTURE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".avif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
)
MAX_BYTES = 1 << 30
STRETCH_PERCENTILES = (0.1, 99.9)

UInt8Array = NDArray[np.uint8]
PictureLike = str | os.PathLike[str] | Image.Image | UInt8Array


def check_size(height: int, width: int) -> None:
    """Refuse a picture that is empty or past the limit."""
    if height * width == 0:
        raise InputError(f"the picture is empty: {width}x{height} pixels")
    if height * width > MAX_PIXELS or max(height, width) > MAX_SIDE:
        raise InputError(
            f"{width}x{height} is over the limit of 100 megapixels, or {MAX_SIDE} a side"
        )


def same_shape(first: Sequence[int], second: Sequence[int]) -> bool:
    """Whether two (height, width) sizes have the same proportions, give or take rounding."""
    return abs(first[0] * second[1] / (first[1] * second[0]) - 1) < 0.02


@contextmanager
def open_picture(path: Path, data: bytes | None = None) -> Iterator[Image.Image]:
    """Open a file, or ``data`` from it, by its header. A failure in the block names the file."""
    try:
        with warnings.catch_warnings():
            # Pillow warns from 89 megapixels, which is inside our limit.
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)
            with Image.open(path if data is None else io.BytesIO(data)) as picture:
                check_size(picture.height, picture.width)
                yield picture
    except Image.DecompressionBombError as error:
        raise InputError(f"{path}: larger than the limit of 100 megapixels") from error
    except Image.UnidentifiedImageError as error:
        raise InputError(f"{path}: empty, or not a picture in a format that we read") from error
    except (*DAMAGE, OSError, SyntaxError, EOFError, struct.error) as error:
        reason = str(getattr(error, "strerror", None) or error)
        raise InputError(reason if str(path) in reason else f"{path}: {reason}") from error


def read_picture(source: PictureLike) -> UInt8Array:
    """A path, PIL image or RGB array as an upright (H, W, 3) uint8 array."""
    if isinstance(source, np.ndarray):
        if source.dtype != np.uint8 or source.ndim != 3 or source.shape[2] != 3:
            raise InputError(
                f"expected an RGB uint8 array of shape (H, W, 3), got {source.dtype} {source.shape}"
            )
        check_size(*source.shape[:2])
        return np.array(source, order="C")  # a copy: cameras reuse their buffers
    if isinstance(source, Image.Image):
        check_size(source.height, source.width)
        try:
            return _to_rgb(ImageOps.exif_transpose(source))
        except OSError as error:  # Pillow reads a file only now
            raise InputError(f"the picture can't be decoded: {error}") from error
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"expected a path, a PIL image or an array, got {type(source).__name__}")
    return decode_picture(None, user_path(source))


def decode_picture(data: bytes | None, path: Path) -> UInt8Array:
    """The picture in ``path``, or in ``data`` that came from there."""
    with open_picture(path, data) as picture:
        if picture.format in ("JPEG", "MPO"):
            pixels = _decode_jpeg(data or read_bytes(path, MAX_BYTES))
            if pixels is not None and picture.mode in ("RGB", "L"):
                return _upright(pixels, picture.getexif().get(ExifTags.Base.Orientation, 1))
        elif picture.mode == "RGB" and "RGB;16" in str(getattr(picture, "tile", "")):
            picture = _deep_grey(data or read_bytes(path, MAX_BYTES), picture) or picture
        ImageOps.exif_transpose(picture, in_place=True)
        return _to_rgb(picture)


def encode_jpeg(pixels: UInt8Array, quality: int) -> bytes:
    """An RGB picture as a JPEG file's bytes."""
    import simplejpeg  # only where it is used, so that arrays can be segmented without it

    return simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), quality, colorsubsampling="420")


def stretch(values: NDArray[np.generic]) -> UInt8Array:
    """Deep grey values as RGB, with the frame's 0.1st percentile at 0 and its 99.9th at 255."""
    grey = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
    low, high = np.percentile(grey, STRETCH_PERCENTILES)
    if low == high:  # a lone small target on a flat background must not vanish
        low, high = grey.min(), grey.max()
    scaled = np.clip((grey - low) * (255 / (high - low or 1)), 0, 255)
    return np.repeat(np.rint(scaled).astype(np.uint8)[..., None], 3, axis=2)


def _to_rgb(picture: Image.Image) -> UInt8Array:
    if picture.mode.startswith(("I", "F")):
        return stretch(np.asarray(picture))
    if picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    return np.array(picture if picture.mode == "RGB" else picture.convert("RGB"))


def _decode_jpeg(data: bytes) -> UInt8Array | None:
    """None for a file with a harmless flaw. Pillow would paint a cut one's missing part grey."""
    import simplejpeg

    try:
        return simplejpeg.decode_jpeg(data, "RGB", strict=True)
    except ValueError as complaint:
        if any(sign in str(complaint).lower() for sign in ("premature end", "instead of rst")):
            raise InputError("the JPEG is truncated") from complaint
    return None


def _upright(pixels: UInt8Array, orientation: int) -> UInt8Array:
    if orientation == 1:
        return pixels
    picture = Image.fromarray(pixels)
    picture.getexif()[ExifTags.Base.Orientation] = orientation
    return np.array(ImageOps.exif_transpose(picture))


def _deep_grey(data: bytes, picture: Image.Image) -> Image.Image | None:
    """A 16-bit picture whose three channels are equal. Pillow would keep only its top 8 bits."""
    values = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None or values.ndim != 3 or np.diff(values[..., :3]).any():
        return None
    grey = Image.fromarray(values[..., 0])
    if picture.format == "PNG":  # OpenCV has already turned a TIFF upright
        grey.info = picture.info
    return grey

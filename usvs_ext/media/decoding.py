"""From a video stream's packets to pictures as a player shows them, less those it would make up."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from usvs_ext.media.h264 import PictureCount
from usvs_ext.media.pictures import UInt8Array, check_size, stretch

LOST = "the frame is damaged, or depends on one that was lost"
ANY_TITLE: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
)
"""For ``av.open``. Before 19, which Python 3.10 can't have, it refuses titles that aren't UTF-8."""


class Decoded(NamedTuple):
    """A frame's stamps in seconds, and its picture unless that is ``LOST``."""

    shown_at: float | None
    decoded_at: float | None
    picture: av.VideoFrame | None


class Decoder:
    """After a loss, gives no picture until the next keyframe. It starts at the first one."""

    def __init__(self, stream: av.VideoStream, threads: str) -> None:
        self._stream, self._codec = stream, stream.codec_context
        self._codec.thread_type = threads
        self._codec.options = {"flags": "+output_corrupt"}  # or HEVC's would vanish unremarked
        if self._codec.name == "mjpeg":  # which would fill a cut picture from an older one
            self._codec.options = {"err_detect": "explode"}
        is_h264 = self._codec.name == "h264"
        self._count = PictureCount(self._codec.extradata) if is_h264 else None
        self._reformatter = VideoReformatter()
        self._skipping = self._tainted = True
        """Whether packets go undecoded; and whether pictures come from a damaged one."""
        self._size: tuple[int, int] | None = None

    def decode(self, packet: av.Packet) -> Iterator[Decoded]:
        """What this packet completes. An empty one ends the stream."""
        if not packet.size:
            yield from self._drain()
            return
        follows = self._count is None or self._count.follows_on(bytes(packet))
        if packet.is_corrupt or not (follows or packet.is_keyframe):
            yield from self._drain()
        elif packet.is_keyframe:
            self._skipping = False
        try:
            if not self._skipping:
                yield from map(self._judged, self._stream.decode(packet))
                return
        except av.InvalidDataError:  # with threads, that is about an earlier packet
            self._tainted = True
            yield from self._drain()
        if self._size:
            yield Decoded(*_seconds(packet), None)

    def pixels_of(self, decoded: Decoded) -> Callable[..., UInt8Array]:
        """A function that gives the picture, shrunk if it is told a longest side. Black if lost."""
        if decoded.picture is None:
            return partial(_black, self._size)
        return partial(self._as_shown, decoded.picture, self._pixel_shape())

    def _drain(self) -> Iterator[Decoded]:
        was_skipping, self._skipping = self._skipping, True
        if was_skipping:
            return
        try:
            for picture in self._codec.decode(None):
                picture.time_base = self._stream.time_base  # type: ignore[assignment]
                yield self._judged(picture)
        except av.InvalidDataError:
            yield Decoded(None, None, None)
        self._codec.flush_buffers()

    def _judged(self, picture: av.VideoFrame) -> Decoded:
        width, height = self._shown_size(picture, self._pixel_shape())
        check_size(height, width)
        if not self._size or (picture.key_frame and not picture.is_corrupt):
            self._size = _turned(np.empty((height, width, 0), np.uint8), picture).shape[:2]
        self._tainted = picture.is_corrupt or (self._tainted and not picture.key_frame)
        return Decoded(*_seconds(picture), None if self._tainted else picture)

    def _pixel_shape(self) -> float:
        return float(self._stream.sample_aspect_ratio or self._codec.sample_aspect_ratio or 1)

    @staticmethod
    def _shown_size(picture: av.VideoFrame, pixel_shape: float) -> tuple[int, int]:
        """Pixels are made square by stretching, which loses none of them."""
        across, down = max(1, pixel_shape), max(1, 1 / pixel_shape)
        return round(picture.width * across), round(picture.height * down)

    def _as_shown(
        self, picture: av.VideoFrame, pixel_shape: float, longest: int | None = None
    ) -> UInt8Array:
        size = self._shown_size(picture, pixel_shape)
        scale = min(1, (longest or max(size)) / max(size))
        width, height = (max(1, round(side * scale)) for side in size)
        is_deep_grey = picture.format.name.startswith("gray") and picture.format.bits_per_pixel > 8
        kind = "gray16le" if is_deep_grey else "rgb24"
        scaled = self._reformatter.reformat(picture, width, height, kind, interpolation="AREA")
        values = scaled.to_ndarray()
        return _turned(stretch(values) if is_deep_grey else np.asarray(values, np.uint8), picture)


def _turned(pixels: UInt8Array, picture: av.VideoFrame) -> UInt8Array:
    """Turned and mirrored by the display matrix, which takes (x, y) to (ax + cy, bx + dy)."""
    matrix = picture.side_data.get("DISPLAYMATRIX")  # type: ignore[call-overload]
    if matrix is None:
        return pixels
    a, b, _, c, d = np.frombuffer(memoryview(matrix), np.int32)[:5].tolist()
    if abs(b) > abs(a):
        pixels, a, d = pixels.swapaxes(0, 1), c, b
    return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]


def _black(size: tuple[int, int] | None, longest: int | None = None) -> UInt8Array:
    return np.zeros((*(size or (1, 1)), 3), np.uint8)


def _seconds(item: av.Packet | av.VideoFrame) -> tuple[float | None, float | None]:
    base = item.time_base
    shown, decoded = (
        float(t * base) if base and t is not None else None for t in (item.pts, item.dts)
    )
    return shown, decoded

"""Video files, one frame at a time and with each frame's true time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from usvs_ext.errors import InputError
from usvs_ext.media.pictures import Pixels, check_size

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".wmv"}
)
TICK = Fraction(1, 90_000)
IN_FRAGMENTS = {"movflags": "hybrid_fragmented", "frag_duration": "1000000", "flush_packets": "1"}
"""So that a video plays up to its last second or so, if the program is killed."""
CUT_OFF_SECONDS = 0.25
"""A file whose data ends this long before its header says is taken to be cut off."""


@dataclass(frozen=True)
class Frame:
    """A frame's place in its video, and its time in seconds from the first."""

    index: int
    time: float
    decoded: av.VideoFrame | None
    reformatter: VideoReformatter

    @property
    def damaged(self) -> bool:
        return self.decoded is None

    def pixels(self, longest: int | None = None) -> Pixels:
        """The upright RGB picture, shrunk if a side would be over ``longest``."""
        assert self.decoded
        size = self.decoded.width, self.decoded.height
        scale = min(1, (longest or max(size)) / max(size))
        width, height = (max(1, round(side * scale)) for side in size)
        rgb = self.reformatter.reformat(self.decoded, width, height, "rgb24", interpolation="AREA")
        return np.rot90(np.asarray(rgb.to_ndarray(), np.uint8), round(self.decoded.rotation / 90))


@contextmanager
def _open(path: Path) -> Iterator[tuple[av.container.InputContainer, av.VideoStream]]:
    try:
        # A playlist under a video's name must not make us fetch anything.
        options = {"protocol_whitelist": "file"}
        with av.open(path.resolve(), options=options) as container:
            if not container.streams.video or container.streams.video[0].codec_context is None:
                raise InputError("it holds no video")
            stream = container.streams.video[0]
            check_size(stream.codec_context.height or 1, stream.codec_context.width or 1)
            try:
                yield container, stream
            finally:
                # With PyAV's logging on, as torchvision may set it, freeing a busy decoder hangs.
                stream.codec_context.flush_buffers()
    except av.FFmpegError as error:
        raise InputError(f"{path}: empty, cut off or not a video ({error.strerror})") from error
    except (InputError, UnicodeError) as error:
        raise InputError(f"{path}: {error}") from error


def count_frames(path: Path) -> int:
    """The header's estimate of the number of frames, and 1 if it has none."""
    try:
        with _open(path) as (container, stream):
            seconds = (container.duration or 0) / av.time_base
            return stream.frames or round(seconds * (stream.guessed_rate or 0)) or 1
    except InputError:
        return 1


def read_video(path: Path, keep_damaged: bool = False) -> Iterator[Frame]:
    """Yield every whole frame. If any were damaged or missing, raise ``InputError`` at the end.

    With ``keep_damaged``, a frame that can't be decoded whole is yielded too, without pixels.
    """
    with _open(path) as (container, stream):
        stream.codec_context.thread_type = "AUTO"
        period = 1 / float(stream.guessed_rate or 25)
        origin = (container.start_time or 0) / av.time_base
        first, time, frames, damaged, reached = None, -period, 0, 0, origin
        reformatter, is_avi = VideoReformatter(), container.format.name == "avi"
        for packet in container.demux():  # sound too, which may outlast the pictures
            if packet.pts is not None:
                end = (packet.pts + (packet.duration or 0)) * float(packet.time_base)
                reached = max(reached, end)
            for frame in decode_packet(stream, packet) if packet.stream is stream else ():
                stamp = _stamp(frame, is_avi)
                if stamp is not None and (first is None or stamp - first < time):
                    first = stamp - (time + period)  # the start, or a clock that has restarted
                time = time + period if stamp is None or first is None else stamp - first
                whole = frame is not None and not frame.is_corrupt
                if whole or keep_damaged:
                    yield Frame(frames + damaged, time, frame if whole else None, reformatter)
                frames, damaged = frames + whole, damaged + (not whole)
        if frames == 0:
            raise InputError("it has no readable frames")
        stated = (container.duration or 0) / av.time_base
        if stream.frames and is_avi:  # its duration shrinks with the file
            stated = stream.frames * float(stream.time_base or 0)
        if damaged or stated - (reached - origin) > max(CUT_OFF_SECONDS, 2 * period):
            raise InputError(f"it is damaged or cut off; its {frames} whole frames were read")


def _stamp(frame: av.VideoFrame | None, is_avi: bool) -> float | None:
    # AVI stores only decoding times, and those made up for showing its frames are out of order.
    ticks = None if frame is None else frame.dts if is_avi else frame.pts
    base = frame and frame.time_base
    return ticks * base.numerator / base.denominator if base and ticks is not None else None


def decode_packet(stream: av.VideoStream, packet: av.Packet) -> Sequence[av.VideoFrame | None]:
    """A packet's frames, or one None if it is damaged."""
    try:
        return [None] if packet.is_corrupt else stream.decode(packet)
    except av.InvalidDataError:
        return [None]


class VideoWriter:
    """Writes H.264 frames at the times given. The file appears with the first frame."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._open: tuple[av.container.OutputContainer, av.VideoStream] | None = None
        self._last_tick = -1

    def write(self, pixels: Pixels, time: float) -> None:
        """Add an RGB frame. An odd side is padded, as players need even ones."""
        pixels = np.pad(pixels, [(0, side % 2) for side in pixels.shape[:2]] + [(0, 0)], "edge")
        if self._open is None:
            container = av.open(self.path.resolve(), "w", options=IN_FRAGMENTS)
            stream = container.add_stream("libx264", options={"preset": "veryfast", "bf": "0"})
            codec = stream.codec_context
            codec.height, codec.width = pixels.shape[:2]
            codec.pix_fmt, codec.time_base = "yuv420p", TICK
            self._open = container, stream
        container, stream = self._open
        frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
        self._last_tick = max(self._last_tick + 1, round(time / TICK))
        frame.pts, frame.time_base = self._last_tick, TICK
        container.mux(stream.encode(frame))

    def close(self) -> None:
        """Finish the file."""
        if self._open:
            container, stream = self._open
            with container:
                container.mux(stream.encode(None))

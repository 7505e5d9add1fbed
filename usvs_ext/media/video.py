"""Video files, one frame at a time and with each frame's true time."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import groupby, pairwise
from pathlib import Path

import av
import cv2
import numpy as np

from usvs_ext.core.errors import InputError
from usvs_ext.core.frame import Frame
from usvs_ext.media.decoding import ANY_TITLE, LOST, Decoded, Decoder
from usvs_ext.media.pictures import UInt8Array, check_size

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".wmv"}
)
TICK = Fraction(1, 90_000)
USUAL_RATE = 25
IN_FRAGMENTS = {"movflags": "hybrid_fragmented", "frag_duration": "1000000", "flush_packets": "1"}
"""So that a video plays up to its last second or so, if the program is killed."""
CUT_OFF_SECONDS = 0.25
"""A file whose data ends this long before its header says is taken to be cut off."""
TS_PACKET_BYTES = (188, 192, 204)
"""A whole transport stream is a multiple of one of these."""


@contextmanager
def _open(path: Path) -> Iterator[tuple[av.container.InputContainer, av.VideoStream]]:
    try:
        # A playlist under a video's name must not make us fetch anything.
        options = {"protocol_whitelist": "file"}
        # Given as `options`, they crash PyAV 16 and 17 on an MPEG file, whose streams come late.
        with av.open(path.resolve(), container_options=options, **ANY_TITLE) as container:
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


def read_video(path: Path) -> Iterator[Frame]:
    """Yield every frame. If any was damaged or missing, raise ``InputError`` at the end."""
    with _open(path) as (container, stream):
        decoder = Decoder(stream, threads="AUTO")
        packets = _Packets(container, stream, path)
        timeline = _Timeline(1 / float(stream.guessed_rate or USUAL_RATE))
        whole = lost = 0
        for decoded in _in_order(one for packet in packets for one in decoder.decode(packet)):
            if not (whole or decoded.picture):
                continue  # a recording may start in the middle of a run of frames
            # AVI stores only decoding times, and those made up for showing are out of order.
            stamp = decoded.decoded_at if container.format.name == "avi" else decoded.shown_at
            time = timeline.advance(stamp, is_whole=bool(decoded.picture))
            problem = None if decoded.picture else LOST
            yield Frame(decoder.pixels_of(decoded), whole + lost, round(time, 6), problem=problem)
            whole, lost = whole + (not problem), lost + bool(problem)
        if not whole:
            raise InputError("it has no readable frames")
        if lost or packets.end_early(by=max(CUT_OFF_SECONDS, 2 * timeline.period)):
            raise InputError(f"it is damaged or cut off; its {whole} whole frames were read")


class _Timeline:
    """Seconds from the first frame, which never go back, whatever the stamps do."""

    def __init__(self, period: float) -> None:
        self.period, self._time = period, -period
        self._origin: float | None = None

    def advance(self, stamp: float | None, is_whole: bool) -> float:
        """The next frame's time."""
        expected = self._time + self.period
        if stamp is None:
            self._time = expected
            return expected
        if self._origin is None or (is_whole and stamp - self._origin < self._time):
            self._origin = stamp - expected  # the start, or a clock that has restarted
        self._time = max(self._time, stamp - self._origin)
        return self._time


def _in_order(frames: Iterator[Decoded]) -> Iterator[Decoded]:
    """Lost frames come as they were stored, which may not be as they are shown."""
    for is_lost, run in groupby(frames, lambda decoded: decoded.picture is None):
        if is_lost:
            yield from sorted(run, key=lambda lost: lost.shown_at or math.inf)
        else:
            yield from run


class _Packets:
    """A file's video packets, and what they show of its end."""

    def __init__(
        self, container: av.container.InputContainer, stream: av.VideoStream, path: Path
    ) -> None:
        self._container, self._stream = container, stream
        self._origin = self._reached = (container.start_time or 0) / av.time_base
        size = path.stat().st_size
        self._is_torn = container.format.name == "mpegts" and all(size % n for n in TS_PACKET_BYTES)

    def __iter__(self) -> Iterator[av.Packet]:
        for packet, following in pairwise(self._of_video()):
            if self._is_torn and not following.size:
                packet.is_corrupt = True  # HEVC's decoder would fill in its missing end
            yield packet
        yield av.Packet()

    def _of_video(self) -> Iterator[av.Packet]:
        for packet in self._container.demux():  # sound too, which may outlast the pictures
            if packet.pts is not None:
                end = (packet.pts + (packet.duration or 0)) * float(packet.time_base)
                self._reached = max(self._reached, end)
            if packet.stream is self._stream and packet.size:
                yield packet
        yield av.Packet()

    def end_early(self, by: float) -> bool:
        """Whether they stopped more than this many seconds short of the header's duration."""
        stated = (self._container.duration or 0) / av.time_base
        if self._stream.frames and self._container.format.name == "avi":
            stated = self._stream.frames * float(self._stream.time_base or 0)  # the other shrinks
        states_its_end = abs(stated - self._reached) <= by  # as a Matroska file does
        return stated - (self._reached - self._origin) > by and not states_its_end


class VideoWriter:
    """Writes H.264 frames at the times given. The file appears with the first frame."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._open: tuple[av.container.OutputContainer, av.VideoStream] | None = None
        self._last_tick = -1

    def write(self, pixels: UInt8Array, time: float) -> None:
        """Add an RGB frame. An odd side is padded, as players need even ones."""
        pixels = np.pad(pixels, [(0, side % 2) for side in pixels.shape[:2]] + [(0, 0)], "edge")
        if self._open is None:
            options = IN_FRAGMENTS if self.path.suffix == ".mp4" else {}
            container = av.open(self.path.resolve(), "w", options=options)
            stream = container.add_stream("libx264", options={"preset": "superfast", "bf": "0"})
            codec = stream.codec_context
            codec.height, codec.width = pixels.shape[:2]
            codec.pix_fmt, codec.time_base = "yuv420p", TICK
            self._open = container, stream
        container, stream = self._open
        planes = cv2.cvtColor(pixels, cv2.COLOR_RGB2YUV_I420)  # several times as fast as FFmpeg's
        frame = av.VideoFrame.from_ndarray(np.asarray(planes, np.uint8), format="yuv420p")
        self._last_tick = max(self._last_tick + 1, round(time / TICK))
        frame.pts, frame.time_base = self._last_tick, TICK
        container.mux(stream.encode(frame))

    def close(self) -> None:
        """Finish the file."""
        if self._open:
            container, stream = self._open
            with container:
                container.mux(stream.encode(None))

"""A camera or RTSP stream, read on a thread of its own that keeps only the newest frame."""

import math
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import av
from av.video.reformatter import VideoReformatter

from usvs_ext.errors import InputError
from usvs_ext.media.addresses import address_of, is_live, redact
from usvs_ext.media.pictures import check_size
from usvs_ext.media.video import Frame, decode_packet

STALL_SECONDS = 1.0
"""No frame for this long is a stall, and a frame this old is never used."""
GIVE_UP_SECONDS, RETRY_SECONDS = 4.0, 1.0
DRIFT = 1e-3
"""How much slower than ours the camera's clock may run."""
RTSP_OPTIONS = {"rtsp_transport": "tcp", "allowed_media_types": "video"}
# Frames that FFmpeg held back to study them would arrive old, and look new.
NO_PROBING = {"probesize": "32", "analyzeduration": "1", "fpsprobesize": "0"}


@dataclass(frozen=True)
class Outage:
    """Why there is no frame. ``status`` is ``connecting``, ``stalled`` or ``disconnected``."""

    status: str
    problem: str


class CaptureClock:
    """When frames were taken, on our clock, given their stamps on the camera's.

    The frame that came quickest is taken to have come at once. So frames that sat in a queue on the
    way are known to be old, though a delay that all of them share can't be seen.
    """

    def __init__(self) -> None:
        self._offset, self._last = math.inf, 0.0

    def taken(self, stamp: float | None, arrived: float) -> float:
        if stamp is None:
            return arrived
        self._offset = min(self._offset + DRIFT * (arrived - self._last), arrived - stamp)
        self._last = arrived
        return stamp + self._offset


class LiveSource:
    """Reconnects for as long as it is open. Its frames' times are on ``time.monotonic``."""

    def __init__(self, source: object) -> None:
        self.name, self._address = redact(str(source)), address_of(source)
        if not is_live(source):
            raise InputError(f"{self.name} is not a camera's number, its device or an rtsp:// URL")
        self._is_device = self._address.startswith("/dev/")
        if self._is_device and not Path(self._address).exists():
            raise InputError(f"{self.name}: no such file, and no camera at {self._address}")
        self._news, self._closed = threading.Condition(), threading.Event()
        self._newest: Frame | Outage | Exception | None = None
        self._silence = Outage("connecting", "waiting for the first frame")
        self._count = 0
        self._thread = threading.Thread(target=self._keep_reading, daemon=True)
        self._thread.start()

    def take(self) -> Frame | Outage:
        """A frame that was not taken before, or within ``STALL_SECONDS`` the reason for none."""
        with self._news:
            self._news.wait_for(self._has_news, STALL_SECONDS)
            news, self._newest = self._newest, None
            if isinstance(news, Exception):
                raise news
            return news or self._silence

    def close(self) -> None:
        """Let go of the camera."""
        self._closed.set()
        self._thread.join(GIVE_UP_SECONDS + 1)

    def _has_news(self) -> bool:
        if isinstance(self._newest, Frame) and time.monotonic() - self._newest.time > STALL_SECONDS:
            self._newest = None
        return self._newest is not None

    def _publish(self, news: Frame | Outage | Exception | None, silence: Outage) -> None:
        with self._news:
            self._newest, self._silence = news, silence
            self._news.notify()

    def _keep_reading(self) -> None:
        while not self._closed.is_set():
            try:
                problem = self._read()
            except av.FFmpegError as error:  # only its reason is kept: its text holds the URL
                problem = "no answer" if isinstance(error, av.ExitError) else str(error.strerror)
                refused = av.HTTPUnauthorizedError | av.HTTPForbiddenError | PermissionError
                if isinstance(error, refused) and not self._count:
                    return self._publish(InputError(f"{self.name}: {problem}"), self._silence)
            except Exception as error:  # for the caller's thread to raise
                return self._publish(error, self._silence)
            outage = Outage("disconnected", problem)
            self._publish(None if self._silence.status == outage.status else outage, outage)
            self._closed.wait(RETRY_SECONDS)

    def _read(self) -> str:
        """Publish frames for as long as one connection lasts, and say why it ended."""
        kind, options = ("v4l2", {}) if self._is_device else ("rtsp", RTSP_OPTIONS)
        with av.open(
            self._address,
            format=kind,
            container_options=options | NO_PROBING,
            timeout=GIVE_UP_SECONDS,
        ) as container:
            if not container.streams.video or container.streams.video[0].codec_context is None:
                return "it sends no video that we can decode"
            stream, clock, reformatter = (
                container.streams.video[0],
                CaptureClock(),
                VideoReformatter(),
            )
            stream.codec_context.thread_type = (
                "SLICE"  # frame threads would each add a frame's delay
            )
            stalled = Outage("stalled", f"no new frame for {STALL_SECONDS:g} s")
            started, on_time = False, time.monotonic()
            for packet in container.demux(stream):
                if self._closed.is_set():
                    break
                arrived = time.monotonic()
                for frame in decode_packet(stream, packet):
                    started |= frame is not None and frame.key_frame
                    if frame is None or frame.is_corrupt or not started:
                        continue
                    check_size(frame.height, frame.width)
                    taken = clock.taken(frame.time, arrived)
                    self._publish(Frame(self._count, taken, frame, reformatter), stalled)
                    self._count += 1
                    on_time = arrived if arrived - taken < STALL_SECONDS else on_time
                    if arrived - on_time > GIVE_UP_SECONDS:
                        return "its frames keep arriving late"
        return "the stream ended"

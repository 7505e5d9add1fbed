"""A camera or stream, read on a thread of its own that keeps only the newest frame."""

import math
import threading
import time

import av

from usvs_ext.core.errors import InputError
from usvs_ext.core.frame import STALE_SECONDS, Frame, Gap
from usvs_ext.media.connecting import GIVE_UP_SECONDS, UNSTAMPED, Connection
from usvs_ext.media.decoding import LOST, Decoder
from usvs_ext.media.frozen import FreezeWatch

RETRY_SECONDS = 1.0
DRIFT = 1e-3
"""How much slower than ours the camera's clock may run."""
RESTART_SECONDS = 0.5
"""Stamps that go back by more are from a clock that has started again."""
STALLED = Gap("stalled", f"no new frame for {STALE_SECONDS:g} s")
FROZEN = Gap("stalled", f"the picture has not changed for {STALE_SECONDS:g} s")
REFUSED = (av.HTTPUnauthorizedError, av.HTTPForbiddenError, PermissionError)


class CaptureClock:
    """When frames were taken, on our clock, given their stamps on the camera's.

    The frame that came quickest is taken to have come at once. So frames that sat in a queue on the
    way are known to be old, though a delay that all of them share can't be seen.
    """

    def __init__(self) -> None:
        self._offset, self._last, self._last_stamp = math.inf, 0.0, -math.inf

    def taken(self, stamp: float | None, arrived: float) -> float:
        if stamp is None:
            return arrived
        if stamp < self._last_stamp - RESTART_SECONDS:
            self._offset = math.inf
        self._offset = min(self._offset + DRIFT * (arrived - self._last), arrived - stamp)
        self._last, self._last_stamp = arrived, stamp
        return stamp + self._offset


class LiveSource:
    """Reconnects for as long as it is open, unless it reads stdin."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._news, self._closed = threading.Condition(), threading.Event()
        self._newest: Frame | Gap | Exception | None = None
        self._silence = Gap("connecting", "waiting for the first frame")
        self._count, self._ended = 0, False
        self._thread = threading.Thread(target=self._keep_reading, daemon=True)
        self._thread.start()

    def take(self) -> Frame | Gap | None:
        """A frame that was not taken before, or within a second the reason for none.

        None says that stdin has ended.
        """
        with self._news:
            self._news.wait_for(self._has_news, STALE_SECONDS)
            news, self._newest = self._newest, None
            if isinstance(news, Exception):
                raise news
            return news or (None if self._ended else self._silence)

    def close(self) -> None:
        """Let go of the camera."""
        self._closed.set()
        self._thread.join(RETRY_SECONDS + GIVE_UP_SECONDS * (not self._connection.is_stdin))

    def _has_news(self) -> bool:
        taken = self._newest.taken if isinstance(self._newest, Frame) else None
        if taken is not None and time.monotonic() - taken > STALE_SECONDS:
            self._newest = None
        return self._newest is not None or self._ended

    def _publish(self, news: Frame | Exception, silence: Gap = STALLED) -> None:
        with self._news:
            self._newest, self._silence = news, silence
            self._news.notify()

    def _fall_silent(self, gap: Gap) -> None:
        """A new reason is news at once. After that it is repeated each second."""
        with self._news:
            self._newest = self._newest if gap == self._silence else gap
            self._silence = gap
            self._news.notify()

    def _keep_reading(self) -> None:
        try:
            while not self._closed.is_set():
                problem = self._read_until_it_fails()
                if self._connection.is_stdin:
                    with self._news:
                        self._ended = True
                        return self._news.notify()
                self._fall_silent(Gap("disconnected", problem))
                self._closed.wait(RETRY_SECONDS)
        except Exception as error:  # for the caller's thread to raise
            self._publish(error)

    def _read_until_it_fails(self) -> str:
        """What a retry can't mend is an error, unless the source has worked before."""
        try:
            with self._connection.open() as container:
                return self._read(container)
        except av.ExitError:
            return "no answer"
        except (av.FFmpegError, OSError) as error:  # only its reason is kept: its text has the URL
            problem = str(error.strerror or error)
            is_final = isinstance(error, REFUSED) or self._connection.is_stdin
        if is_final and not self._count:
            raise InputError(f"{self._connection.name}: {problem}")
        return problem

    def _read(self, container: av.container.InputContainer) -> str:
        """Publish frames for as long as one connection lasts, and say why it ended."""
        if not container.streams.video or container.streams.video[0].codec_context is None:
            return "it sends no video that we can decode"
        stream, has_clock = container.streams.video[0], container.format.name not in UNSTAMPED
        decoder = Decoder(stream, threads="SLICE")  # frame threads would each add a frame's delay
        clock, watch, on_time = CaptureClock(), FreezeWatch(), time.monotonic()
        for packet in container.demux(stream):
            if self._closed.is_set():
                break
            arrived = time.monotonic()
            for decoded in decoder.decode(packet):
                taken = clock.taken(decoded.shown_at if has_clock else None, arrived)
                if decoded.picture and watch.is_frozen(decoded.picture, taken):
                    self._fall_silent(FROZEN)
                else:
                    wall_time = round(taken + time.time() - time.monotonic(), 4)
                    problem = None if decoded.picture else LOST
                    pixels = decoder.pixels_of(decoded)
                    self._publish(Frame(pixels, self._count, wall_time, taken, problem=problem))
                self._count += 1
                on_time = arrived if arrived - taken < STALE_SECONDS else on_time
                if arrived - on_time > GIVE_UP_SECONDS and not self._connection.is_stdin:
                    return "its frames keep arriving late"
        return "the stream ended"

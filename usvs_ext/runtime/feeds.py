"""Files and live sources in the one form that the loop takes."""

import math
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import replace

from usvs_ext.core.ahead import ahead
from usvs_ext.core.errors import InputError
from usvs_ext.core.files import PathLike
from usvs_ext.core.frame import STALE_SECONDS, Frame, Gap, Tilt
from usvs_ext.media.connecting import Connection
from usvs_ext.media.live import LiveSource
from usvs_ext.media.pictures import UInt8Array
from usvs_ext.media.sources import Source
from usvs_ext.runtime.update import Origin

News = tuple[Origin, Frame | Gap]
Feed = Generator[News, None, None]
MOST_LAG_SECONDS = STALE_SECONDS / 2


def from_files(found: Sequence[Source]) -> Feed:
    """Every frame in turn. The next is decoded while the caller works on this one."""
    with closing(ahead(_read(found))) as reads:
        yield from (news for news in reads if not news[0].abandoned)


def _read(found: Sequence[Source]) -> Feed:
    for source in found:
        origin = Origin(str(source.path), str(source.name))
        try:
            for frame in source.frames():
                if origin.abandoned:
                    break
                yield origin, replace(frame, pixels=_at_hand(frame.pixels()))
        except InputError as error:
            yield origin, Gap("error", str(error))


def _at_hand(pixels: UInt8Array) -> Callable[[], UInt8Array]:
    return lambda: pixels


def from_camera(source: object, certificate: PathLike | None) -> Feed:
    """The newest frame whenever one is asked for, and a gap each second that there is none."""
    connection = Connection(source, certificate)
    origin = Origin(connection.name, is_live=True)
    with closing(LiveSource(connection)) as live:
        while news := live.take():
            yield origin, news


def at_its_own_pace(video: Feed) -> Feed:
    """A video as a camera would give it: no frame early, and none that a newer one has passed."""
    start: float | None = None
    period, last_time = math.inf, 0.0
    with closing(video):
        for origin, news in video:
            origin.is_live = True
            if isinstance(news, Frame) and news.time is not None:
                if start is None:
                    start = time.monotonic() - news.time
                if news.time != last_time:
                    period = news.time - last_time
                last_time = news.time
                lag = time.monotonic() - (start + news.time)
                if lag >= MOST_LAG_SECONDS:  # decoding alone is too slow, so the clock is put back
                    start += lag
                elif lag > period:  # a newer frame is due
                    continue
                time.sleep(max(0, -lag))
                taken = start + news.time
                unix_time = round(taken + time.time() - time.monotonic(), 4)
                news = replace(news, time=unix_time, taken=taken)
            yield origin, news


def limited(feed: Feed, seconds: float | None) -> Feed:
    """Ends after this long."""
    if seconds is not None and not seconds > 0:
        raise InputError(f"seconds must be above 0, got {seconds}")
    end = time.monotonic() + (seconds or math.inf)
    with closing(feed):
        while time.monotonic() < end and (news := next(feed, None)):
            yield news


def named(feed: Feed, name: str) -> Feed:
    """Gives its masks and overlays this name."""
    with closing(feed):
        for origin, news in feed:
            origin.name = name
            yield origin, news


def with_attitude(feed: Feed, tilt_of: Callable[[Frame], Tilt | str | None]) -> Feed:
    """Gives each frame its attitude, or as its problem the reason for none.

    With None, the frame keeps the camera's fixed one.
    """
    with closing(feed):
        for origin, news in feed:
            if isinstance(news, Frame) and not news.problem:
                tilt = tilt_of(news)
                news = (
                    replace(news, problem=tilt)
                    if isinstance(tilt, str)
                    else replace(news, tilt=tilt)
                )
            yield origin, news

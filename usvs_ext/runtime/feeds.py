"""Files and live sources in the one form that the loop takes."""

import math
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

from usvs_ext.core.errors import InputError
from usvs_ext.core.files import PathLike
from usvs_ext.core.frame import Frame, Gap, Tilt
from usvs_ext.media.connecting import Connection
from usvs_ext.media.live import LiveSource
from usvs_ext.media.pictures import Pixels, read_picture
from usvs_ext.media.sources import Source
from usvs_ext.media.video import read_video
from usvs_ext.runtime.update import Origin

News = tuple[Origin, Frame | Gap]
Feed = Generator[News, None, None]


def from_files(found: Sequence[Source]) -> Feed:
    """Every frame in turn. The next is decoded while the caller works on this one."""
    reads = _read(found)
    with closing(reads), ThreadPoolExecutor(1) as reader:
        ahead = reader.submit(next, reads, None)
        while news := ahead.result():
            ahead = reader.submit(next, reads, None)
            if not news[0].abandoned:
                yield news


def _read(found: Sequence[Source]) -> Feed:
    for source in found:
        origin = Origin(str(source.path), str(source.name))
        try:
            if not source.is_video:
                yield origin, Frame(_at_hand(read_picture(source.path)))
                continue
            for frame in read_video(source.path):
                if origin.abandoned:
                    break
                yield origin, replace(frame, pixels=_at_hand(frame.pixels()))
        except InputError as error:
            yield origin, Gap("error", str(error))


def _at_hand(pixels: Pixels) -> Callable[[], Pixels]:
    return lambda: pixels


def from_camera(source: object, seconds: float | None, certificate: PathLike | None) -> Feed:
    """The newest frame whenever one is asked for, and a gap each second that there is none."""
    if seconds is not None and not seconds > 0:
        raise InputError(f"seconds must be above 0, got {seconds}")
    connection, end = Connection(source, certificate), time.monotonic() + (seconds or math.inf)
    origin = Origin(connection.name, is_live=True)
    with closing(LiveSource(connection)) as live:
        while time.monotonic() < end and (news := live.take()):
            yield origin, news


def with_attitude(feed: Feed, tilt_at: Callable[[float], Tilt | str]) -> Feed:
    """Gives each frame the attitude at its time, or as its problem the reason for none."""
    with closing(feed):
        for origin, news in feed:
            if isinstance(news, Frame) and news.time is not None and not news.problem:
                tilt = tilt_at(news.time)
                news = (
                    replace(news, problem=tilt)
                    if isinstance(tilt, str)
                    else replace(news, tilt=tilt)
                )
            yield origin, news

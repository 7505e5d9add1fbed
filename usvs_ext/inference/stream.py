"""Segmenting a live camera, as an iterator."""

import math
import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from usvs_ext.errors import InputError
from usvs_ext.inference.result import FORMAT_VERSION, Result
from usvs_ext.inference.segmenter import Segmenter
from usvs_ext.media.live import LiveSource, Outage
from usvs_ext.navigation.camera import STEEPEST


@dataclass(frozen=True)
class Update:
    """The newest frame's result, or word that there is none."""

    source: str
    """Without its password."""
    status: str
    """``ok`` or ``unusable``; or with no result ``connecting``, ``stalled`` or ``disconnected``."""
    problem: str | None
    time: float
    """When the frame was taken, or the outage reported, in Unix seconds."""
    frame: int | None = None
    """Counts the frames received, so a gap shows how many were passed over."""
    delay: float | None = None
    """Seconds from ``time`` until the result was ready."""
    result: Result | None = None

    def to_dict(self) -> dict[str, Any]:
        """Ready for ``json.dumps``."""
        head = {key: value for key, value in vars(self).items() if key != "result"}
        return (
            {"format_version": FORMAT_VERSION}
            | head
            | (self.result.to_dict() if self.result else {})
        )


def stream(
    source: str | int,
    segmenter: Segmenter | None = None,
    *,
    seconds: float | None = None,
    attitude: Callable[[float], tuple[float, float] | None] | None = None,
) -> Generator[Update, None, None]:
    """Yield an ``Update`` for the newest frame whenever asked, and one a second if there is none.

    ``source`` is a camera's number, its device, or an RTSP URL. ``attitude`` is given a frame's
    time and returns the camera's pitch and roll then, or None, which makes the frame unusable.
    """
    segmenter = segmenter or Segmenter()
    if seconds is not None and not seconds > 0:
        raise InputError(f"seconds must be above 0, got {seconds}")
    if attitude and not segmenter.camera:
        raise InputError("an attitude needs a segmenter with a camera")
    end = time.monotonic() + (seconds or math.inf)
    with closing(LiveSource(source)) as live:
        while time.monotonic() < end:
            news = live.take()
            if isinstance(news, Outage):
                yield Update(live.name, news.status, news.problem, round(time.time(), 4))
                continue
            taken, camera = news.time + time.time() - time.monotonic(), segmenter.camera
            if not (attitude and camera):
                result = segmenter(news.pixels())
            elif (tilt := attitude(taken)) is not None and all(abs(a) <= STEEPEST for a in tilt):
                result = segmenter(news.pixels(), camera.tilted(*tilt))
            else:
                problem = "the camera's attitude is unknown or too steep"
                result = Result.unusable(news.pixels(), segmenter.info.classes, problem, camera)
            delay = round(time.monotonic() - news.time, 4)
            yield Update(
                live.name, result.status, result.problem, round(taken, 4), news.index, delay, result
            )

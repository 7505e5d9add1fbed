"""The one loop. Whatever must be remembered from frame to frame belongs here."""

import math
from collections.abc import Generator
from contextlib import closing
from typing import NamedTuple

from usvs_ext.core.ahead import ahead
from usvs_ext.core.errors import InputError
from usvs_ext.core.frame import Frame, Gap
from usvs_ext.inference.result import Result
from usvs_ext.inference.segmenter import Segmenter
from usvs_ext.navigation.tracking.tracker import Tracker
from usvs_ext.runtime.feeds import Feed
from usvs_ext.runtime.update import Origin, Update

NO_ATTITUDE = "the camera's attitude is unknown or too steep"


class Segmented(NamedTuple):
    """A frame with its bare result, which has no time or tracks yet."""

    origin: Origin
    frame: Frame
    result: Result


def follow(
    feed: Feed, segmenter: Segmenter, overlap: bool = False
) -> Generator[Update, None, None]:
    """An update for each of the feed's frames and gaps.

    With ``overlap``, the network takes the next frame meanwhile. That would delay a live one.
    """
    tracker, tracked_origin = None, None
    results = segmented(feed, segmenter)
    with closing(ahead(results) if overlap else results) as results:
        for item in results:
            if isinstance(item, Update):
                yield item
                continue
            origin, frame, result = item
            if frame.time is not None:
                if not tracker or origin is not tracked_origin or tracker.size != result.mask.shape:
                    tracker, tracked_origin = Tracker(result.mask.shape), origin
                result = _tracked(result, frame, tracker)
            result.work_out()
            status, problem = result.status, result.problem
            update = Update(
                origin, status, problem, frame.time, frame.index, result, None, frame.taken
            )
            yield update.as_of_now()


def segmented(feed: Feed, segmenter: Segmenter) -> Generator[Segmented | Update, None, None]:
    """Each frame with its bare result, and an update wherever there is none."""
    has_worked = False
    with closing(feed):
        for origin, news in feed:
            if isinstance(news, Gap):
                yield Update.without_frame(origin, news.status, news.problem)
                continue
            try:
                result, has_worked = _segment(news, segmenter), True
            except InputError as error:  # its shape is not the hull mask's or the calibration's
                if not origin.is_live:
                    origin.abandoned = True
                    yield Update.without_frame(origin, "error", f"{origin.source}: {error}")
                    continue
                if not has_worked:
                    raise
                result = Result.unusable(news.pixels(), segmenter.info.classes, str(error), None)
            yield Segmented(origin, news, result)


def _tracked(result: Result, frame: Frame, tracker: Tracker) -> Result:
    degrees = frame.tilt.heading if frame.tilt else None
    heading = None if degrees is None else math.radians(degrees)
    steady_time = frame.time if frame.taken is None else frame.taken
    return result.in_sequence(tracker, steady_time or 0, heading, frame.time)


def _segment(frame: Frame, segmenter: Segmenter) -> Result:
    camera, problem = segmenter.camera, frame.problem
    if camera and frame.tilt:
        pitch, roll, of_boat, _ = frame.tilt
        try:
            camera = camera.aboard(pitch, roll) if of_boat else camera.tilted(pitch, roll)
        except InputError:
            problem = NO_ATTITUDE
    if problem:
        pixels = frame.pixels()
        if camera:
            camera.view(*pixels.shape[:2])  # a wrong calibration is refused here, and not later
        return Result.unusable(pixels, segmenter.info.classes, problem, camera)
    return segmenter(frame.pixels(), camera)

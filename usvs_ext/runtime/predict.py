"""Segmenting files or a live source into masks, overlays, records, an autopilot and a page."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from usvs_ext.core.errors import InputError
from usvs_ext.core.files import PathLike, user_path
from usvs_ext.core.progress import OnStep, stay_quiet
from usvs_ext.inference.segmenter import Segmenter
from usvs_ext.media.addresses import is_live
from usvs_ext.media.sources import Source, as_list, find_sources, is_bag
from usvs_ext.navigation.attitude_log import AttitudeLog
from usvs_ext.runtime import feeds
from usvs_ext.runtime.folder import RecordLog, check_folder, check_size_limit, unused_name
from usvs_ext.runtime.loop import follow
from usvs_ext.runtime.outlet import deliver
from usvs_ext.runtime.sinks import Overlays, Records, Sink, Stdout
from usvs_ext.runtime.update import Update

STDOUT = "-"

log = logging.getLogger(__name__)


@dataclass
class Summary:
    """How a run went. ``problems`` has a message for each source that could not be read whole."""

    frames: int = 0
    unusable: int = 0
    contradicted: int = 0
    """The frames whose picture contradicts the camera's attitude."""
    problems: list[str] = field(default_factory=list)
    first_unusable: str | None = None
    """Its source, and why."""

    def count(self, update: Update) -> None:
        if update.status == "error":
            self.problems.append(str(update.problem))
        if update.result:
            self.frames += 1
            if update.result.problem:
                self.unusable += 1
                self.first_unusable = self.first_unusable or f"{update.source}: {update.problem}"
            if update.result.attitude and (problem := update.result.attitude.problem):
                if not self.contradicted:
                    log.warning("usvs: %s: %s", update.source, problem)
                self.contradicted += 1


@dataclass(frozen=True)
class Destination:
    """Where records and pictures go: a folder, ``"-"`` for stdout, or None for nowhere."""

    out: PathLike | None
    masks: bool | None
    overlays: bool | None
    append: bool
    keep_mb: float | None

    @property
    def folder(self) -> Path | None:
        return None if self.out is None or str(self.out) == STDOUT else user_path(self.out)

    def check(self, live: bool) -> None:
        with_pictures = bool(self.masks or self.overlays)
        if (self.append or self.keep_mb is not None) and not (live and self.folder):
            raise InputError("append and a size limit are for a live run into a folder")
        check_size_limit(self.keep_mb, with_pictures)
        if self.folder:
            check_folder(self.folder, self.append)
        elif with_pictures:
            raise InputError("masks and overlays need a folder to go to, not stdout")

    def sinks(self, live: bool) -> list[Sink]:
        if not self.folder:
            return [] if self.out is None else [Stdout()]
        masks, overlays = (not live if x is None else x for x in (self.masks, self.overlays))
        records = Records(self.folder, masks, RecordLog(self.folder, self.keep_mb))
        return [records, Overlays(self.folder)] if overlays else [records]


def predict(
    sources: PathLike | int | Sequence[PathLike | int],
    out: PathLike | None,
    segmenter: Segmenter | None = None,
    *,
    masks: bool | None = None,
    overlays: bool | None = None,
    seconds: float | None = None,
    topic: str | None = None,
    certificate: PathLike | None = None,
    attitude: PathLike | None = None,
    attitude_offset: float = 0,
    imu_topic: str | None = None,
    mavlink: str | None = None,
    view: str | int | None = None,
    append: bool = False,
    keep_mb: float | None = None,
    on_step: OnStep = stay_quiet,
) -> Summary:
    """Segment pictures, folders, videos and bags, or one live source.

    A bad file is recorded, and the rest go on. With ``mavlink`` or a ``view``, a video is played at
    its own pace, as if it were live.

    Args:
        sources: Paths; or a camera's number, a URL, or ``"-"`` for stdin.
        out: A new or empty folder, ``"-"`` for records on stdout, or None for no records.
        segmenter: By default the bundled model's, with no camera.
        masks: Whether to write them. By default they are written for files, and not live.
        overlays: Likewise.
        seconds: Ends a live run, as Ctrl-C does.
        topic: Of a bag's images, if it has several.
        certificate: A camera's own, to be trusted.
        attitude: A log of the boat's pitch and roll.
        attitude_offset: The log's time at a video's first frame, in seconds.
        imu_topic: Of a bag's attitudes.
        mavlink: The autopilot's address.
        view: The port of the live page.
        append: Whether a live run may go on in a folder that has results.
        keep_mb: The most that a live run's records may fill.
        on_step: Is given the share of the work that is done, and a line of status.

    Returns:
        The counts of frames, and a message for each source that could not be read whole.

    Raises:
        InputError: If a setting or ``out`` can't be used.
    """
    given, summary = as_list(sources), Summary()
    is_camera = any(map(is_live, given))
    live = is_camera or mavlink is not None or view is not None
    destination = Destination(out, masks, overlays, append, keep_mb)
    destination.check(live)
    if out is None and mavlink is None and view is None:
        raise InputError("nothing would be kept: give --out, --mavlink or --view")
    if is_camera:
        if len(given) > 1 or attitude:
            raise InputError("a camera or stream must be the only source, with no attitude log")
        feed, found, missing = feeds.from_camera(given[0], certificate), list[Source](), list[str]()
    else:
        found, missing = find_sources(given, topic)
        if certificate is not None or (seconds is not None and not live):
            raise InputError("seconds and a certificate are for a camera or stream")
        if (attitude or live) and [source.is_video for source in found] != [True]:
            raise InputError("an attitude log, an autopilot and a view each go with one video")
        feed = feeds.from_files(found)
    segmenter = segmenter or Segmenter()
    if (attitude or mavlink is not None) and not segmenter.camera:
        raise InputError("an attitude log or an autopilot needs a camera: give its height and lens")
    if attitude:
        recorded = _log_for(found[0], user_path(attitude), attitude_offset, imu_topic)
        feed = feeds.with_attitude(feed, lambda frame: recorded.tilt_at(frame.time or 0))
    elif attitude_offset and mavlink is None:
        raise InputError("an attitude offset needs an attitude log or an autopilot")
    if live:
        feed = feed if is_camera else feeds.at_its_own_pace(feed)
        name = unused_name(destination.folder) if destination.folder else "live"
        feed = feeds.limited(feeds.named(feed, name), seconds)
    total = sum(source.count_frames() for source in found)

    def on_update(update: Update) -> None:
        summary.count(update)
        if live:
            on_step(0, update.describe())
        else:
            on_step(min(1, summary.frames / total), f"{summary.frames}/{total} frames")

    with ExitStack() as stack:
        listeners = list[Sink]()
        if view is not None:
            from usvs_ext.runtime.view import LivePage

            listeners.append(page := stack.enter_context(closing(LivePage(view))))
            log.warning("usvs: the live view is at %s", page.url)
        if mavlink is not None and segmenter.camera:
            from usvs_ext.runtime.mavlink.link import Autopilot

            pilot = Autopilot(mavlink, segmenter.camera, is_recording=not is_camera)
            listeners.append(stack.enter_context(closing(pilot)))
            if is_camera:  # a recording did not rock as the boat does now
                feed = feeds.with_attitude(
                    feed, lambda frame: pilot.tilt_at(frame, attitude_offset)
                )
        stack.enter_context(suppress(*[KeyboardInterrupt] * live))  # a live run's usual end
        updates = follow(feed, segmenter, overlap=not live)
        deliver(updates, lambda: listeners + destination.sinks(live), on_update)
    summary.problems += (
        ["no frame came from the camera"] if is_camera and not summary.frames else missing
    )
    return summary


def _log_for(video: Source, path: Path, offset: float, imu_topic: str | None) -> AttitudeLog:
    """A bag's own IMU is on the same clock as its images."""
    first, second = path.resolve(), video.path.resolve()
    if (
        is_bag(path)
        and is_bag(second)
        and (first in (second, second.parent) or first.parent == second)
    ):
        from usvs_ext.media.bags import first_image_time

        offset += first_image_time(video.path, video.topic)
    return AttitudeLog.read(path, offset, imu_topic)

"""Segmenting files or a live source into masks, overlays and records."""

import logging
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from usvs_ext.core.errors import InputError
from usvs_ext.core.files import PathLike, check_fresh_folder
from usvs_ext.core.progress import OnStep, stay_quiet
from usvs_ext.inference.segmenter import Segmenter
from usvs_ext.media.addresses import is_live
from usvs_ext.media.sources import as_list, find_sources
from usvs_ext.media.video import count_frames
from usvs_ext.navigation.attitude_log import AttitudeLog
from usvs_ext.runtime.feeds import from_camera, from_files, with_attitude
from usvs_ext.runtime.loop import follow
from usvs_ext.runtime.outlet import Outlet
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

    def count(self, update: Update) -> None:
        if update.status == "error":
            self.problems.append(str(update.problem))
        if update.result:
            self.frames += 1
            self.unusable += bool(update.result.problem)
            if update.result.attitude and (problem := update.result.attitude.problem):
                if not self.contradicted:
                    log.warning("usvs: %s: %s", update.source, problem)
                self.contradicted += 1


def predict(
    sources: PathLike | int | Sequence[PathLike | int],
    out: PathLike,
    segmenter: Segmenter | None = None,
    *,
    masks: bool | None = None,
    overlays: bool | None = None,
    seconds: float | None = None,
    attitude: PathLike | None = None,
    attitude_offset: float = 0,
    certificate: PathLike | None = None,
    on_step: OnStep = stay_quiet,
) -> Summary:
    """Segment pictures, folders and videos, or one live source, into the new folder ``out``.

    With ``out="-"`` the records go to stdout. Masks and overlays are written by default only for
    files. A bad file is recorded and the rest go on. A live run ends after ``seconds``, or at
    Ctrl-C. ``attitude`` is a log of the boat's, whose clock read ``attitude_offset`` at a video's
    first frame. ``on_step`` is given the share done and a status.
    """
    given, summary = as_list(sources), Summary()
    live = any(map(is_live, given))
    if str(out) != STDOUT:
        check_fresh_folder(Path(out))
    elif masks or overlays:
        raise InputError("masks and overlays need a folder to go to, not stdout")
    if live:
        if len(given) > 1 or attitude:
            raise InputError("a camera or stream must be the only source, with no attitude log")
        feed, missing, total = from_camera(given[0], seconds, certificate), list[str](), 0
    else:
        found, missing = find_sources(given)
        if seconds is not None or certificate is not None:
            raise InputError("seconds and a certificate are for a camera or stream")
        if attitude and [source.is_video for source in found] != [True]:
            raise InputError("an attitude log goes with one video")
        feed = from_files(found)
        total = sum(count_frames(source.path) if source.is_video else 1 for source in found)
    segmenter = segmenter or Segmenter()
    if attitude:
        if not segmenter.camera:
            raise InputError("an attitude log needs a camera: give its height and its lens")
        feed = with_attitude(feed, AttitudeLog.read(Path(attitude), attitude_offset).tilt_at)
    elif attitude_offset:
        raise InputError("an attitude offset needs an attitude log")

    def open_sinks() -> list[Sink]:
        if str(out) == STDOUT:
            return [Stdout()]
        with_masks, with_overlays = (not live if x is None else x for x in (masks, overlays))
        return [Records(Path(out), with_masks), *[Overlays(Path(out))] * with_overlays]

    def on_update(update: Update) -> None:
        summary.count(update)
        if live:
            on_step(0, update.status + (f": {update.problem}" if update.problem else ""))
        else:
            on_step(min(1, summary.frames / total), f"{summary.frames}/{total} frames")

    with suppress(*[KeyboardInterrupt] * live):  # the usual way to end a live run
        deliver(follow(feed, segmenter), open_sinks, on_update)
    summary.problems += (
        ["no frame came from the camera"] if live and not summary.frames else missing
    )
    return summary


def deliver(
    updates: Generator[Update, None, None],
    open_sinks: Callable[[], Sequence[Sink]],
    on_update: Callable[[Update], None],
) -> None:
    """Hand each update to each sink. They open at the first, so a wrong camera leaves no files."""
    with ExitStack() as stack, closing(updates):
        outlets: list[Outlet] = []
        for update in updates:
            outlets = outlets or [
                stack.enter_context(closing(Outlet(sink, update.origin.is_live)))
                for sink in open_sinks()
            ]
            for outlet in outlets:
                outlet.offer(update)
            on_update(update)

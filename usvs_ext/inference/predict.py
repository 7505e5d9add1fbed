"""Segmenting files or a live camera into masks, overlays and records. The three steps overlap."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice

from usvs_ext.errors import InputError
from usvs_ext.files import PathLike
from usvs_ext.inference.outputs import Outputs, Record, check_destination
from usvs_ext.inference.result import FORMAT_VERSION, Result
from usvs_ext.inference.segmenter import Segmenter
from usvs_ext.inference.stream import Update, stream
from usvs_ext.media.addresses import is_live
from usvs_ext.media.pictures import Pixels, read_picture
from usvs_ext.media.sources import Source, as_list, find_sources
from usvs_ext.media.video import count_frames, read_video
from usvs_ext.progress import OnStep, stay_quiet

Read = tuple[Source, tuple[int, float] | None, Pixels | InputError]
"""A source, a frame's index and time if it is a video, and the pixels or the lack of them."""


@dataclass
class Summary:
    """How a run went. ``problems`` has a message for each source that could not be read whole."""

    frames: int = 0
    unusable: int = 0
    problems: list[str] = field(default_factory=list)

    def count(self, result: Result) -> None:
        self.frames += 1
        self.unusable += bool(result.problem)


def predict(
    sources: PathLike | int | Sequence[PathLike | int],
    out: PathLike,
    segmenter: Segmenter | None = None,
    *,
    masks: bool | None = None,
    overlays: bool | None = None,
    seconds: float | None = None,
    on_step: OnStep = stay_quiet,
) -> Summary:
    """Segment pictures, folders and videos, or one live source, into the new folder ``out``.

    With ``out="-"`` the records go to stdout. Masks and overlays are written by default only for
    files. A bad file is recorded and the rest go on. A live run ends after ``seconds``, or at
    Ctrl-C. ``on_step`` is given the share done and a status.
    """
    given = as_list(sources)
    check_destination(out, masks, overlays)
    if any(map(is_live, given)):
        if len(given) > 1:
            raise InputError("a camera or stream must be the only source")
        updates = stream(
            given[0] if isinstance(given[0], int) else str(given[0]), segmenter, seconds=seconds
        )
        with closing(updates):
            first = list(islice(updates, 1))  # so a wrong camera leaves no folder behind
            with closing(Outputs(out, bool(masks), bool(overlays))) as outputs:
                return _write_live(chain(first, updates), outputs, on_step)
    found, problems = find_sources(given)
    if seconds is not None:
        raise InputError("seconds is for a camera or stream")
    segmenter = segmenter or Segmenter()
    with closing(Outputs(out, masks is not False, overlays is not False)) as outputs:
        summary = write_predictions(found, outputs, segmenter, on_step)
    summary.problems += problems
    return summary


def write_predictions(
    found: Sequence[Source], outputs: Outputs, segmenter: Segmenter, on_step: OnStep = stay_quiet
) -> Summary:
    """The work of ``predict`` on files, once they are found and its folder is made."""
    summary, failed = Summary(), set[Source]()
    total = sum(count_frames(source.path) if source.is_video else 1 for source in found)
    reads = _read(found, failed)
    with ThreadPoolExecutor(1) as reader:
        ahead = reader.submit(next, reads, None)
        while read := ahead.result():
            ahead = reader.submit(next, reads, None)
            source, frame, pixels = read
            if source in failed:
                continue
            head = {"format_version": FORMAT_VERSION, "source": str(source.path)}
            try:
                if isinstance(pixels, InputError):
                    raise pixels
                result = segmenter(pixels)
            except InputError as error:
                failed.add(source)
                summary.problems.append(
                    str(error) if error is pixels else f"{source.path}: {error}"
                )
                outputs.add((head | {"status": "error", "problem": summary.problems[-1]}).copy)
                continue
            outputs.add(partial(_record, head, frame, result), result, source.name, frame)
            summary.count(result)
            on_step(min(1, summary.frames / total), f"{summary.frames}/{total} frames")
    return summary


def _read(found: Sequence[Source], failed: set[Source]) -> Iterator[Read]:
    for source in found:
        try:
            if not source.is_video:
                yield source, None, read_picture(source.path)
                continue
            for frame in read_video(source.path):
                if source in failed:
                    break
                yield source, (frame.index, round(frame.time, 6)), frame.pixels()
        except InputError as error:
            yield source, None, error


def _record(head: Record, frame: tuple[int, float] | None, result: Result) -> Record:
    index, seconds = frame or (None, None)
    return head | {"frame": index, "time": seconds} | result.to_dict()


def _write_live(updates: Iterator[Update], outputs: Outputs, on_step: OnStep) -> Summary:
    summary, start = Summary(), time.monotonic()
    try:
        for update in updates:
            frame = update.frame or 0, time.monotonic() - start
            outputs.add(
                partial(_live_record, update, time.monotonic()), update.result, "live", frame
            )
            if update.result:
                summary.count(update.result)
            on_step(0, update.status + (f": {update.problem}" if update.problem else ""))
    except KeyboardInterrupt:
        pass  # the usual way to end
    if not summary.frames:
        summary.problems.append("no frame came from the camera")
    return summary


def _live_record(update: Update, queued: float) -> Record:
    """Its delay runs until it is about to be written."""
    record = update.to_dict()
    if update.delay is not None:
        record["delay"] = round(update.delay + time.monotonic() - queued, 4)
    return record

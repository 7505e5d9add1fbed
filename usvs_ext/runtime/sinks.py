"""Where updates go: records and masks in a folder, overlays, and records on stdout."""

import fcntl
import io
import json
import os
import select
import stat
import sys
import termios
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path

from usvs_ext.media.masks import write_mask
from usvs_ext.media.pictures import encode_jpeg
from usvs_ext.media.video import VideoWriter
from usvs_ext.runtime.folder import RecordLog
from usvs_ext.runtime.update import Update


class Sink(ABC):
    """Takes updates in order, on a thread of its own."""

    backlog = 3
    """How many may wait for it."""

    @abstractmethod
    def write(self, update: Update) -> None:
        """It may block."""

    def is_behind(self, is_live: bool) -> bool:
        """Whether a write would now block, or a live update only grow old. It must not block."""
        return False

    def close(self) -> None:  # noqa: B027
        """Called after the last write, perhaps more than once."""


class Records(Sink):
    """``results.jsonl``, and each record's mask, which is written first."""

    def __init__(self, folder: Path, masks: bool, log: RecordLog | None = None) -> None:
        self._folder, self._masks, self._log = folder, masks, log or RecordLog(folder)

    def write(self, update: Update) -> None:
        mask = None
        if update.result and self._masks:
            number = "" if update.frame is None else f"/{update.frame:06}"
            mask, result = f"masks/{update.origin.name}{number}.png", update.result
            write_mask(_place(self._folder, mask), result.mask, result.classes, by_model=True)
        self._log.write(_line(update, mask))


class Stdout(Sink):
    """Records alone. In a live run, a pipe is given the newest only once it has been emptied."""

    backlog = 1

    def __init__(self) -> None:
        self._pipe = None
        with suppress(io.UnsupportedOperation):  # as in a notebook
            if stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode):
                self._pipe = sys.stdout.fileno()

    def write(self, update: Update) -> None:
        print(_line(update, None), flush=True)

    def is_behind(self, is_live: bool) -> bool:
        if self._pipe is None:
            return False
        poll = select.poll()
        poll.register(self._pipe, select.POLLERR)
        has_reader = not poll.poll(0)  # with none, the next write is the way to the error
        unread = int.from_bytes(fcntl.ioctl(self._pipe, termios.FIONREAD, bytes(4)), sys.byteorder)
        room = fcntl.fcntl(self._pipe, fcntl.F_GETPIPE_SZ)
        return has_reader and unread > (0 if is_live else room / 2)


class Overlays(Sink):
    """A JPEG for each picture, and a video for each video or camera."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._start = folder / "overlays", 0.0
        self._video: VideoWriter | None = None

    def write(self, update: Update) -> None:
        if not update.result:
            return
        overlay, name = update.result.overlay(), update.origin.name
        time = update.time if update.taken is None else update.taken
        if time is None:
            _place(self._folder, f"{name}.jpg").write_bytes(encode_jpeg(overlay, 90))
            return
        if not self._video or self._video.path != self._folder / f"{name}.mp4":
            self.close()
            self._video, self._start = VideoWriter(_place(self._folder, f"{name}.mp4")), time
        self._video.write(overlay, time - self._start)

    def close(self) -> None:
        if self._video:
            self._video.close()


def _line(update: Update, mask: str | None) -> str:
    update = update.as_of_now()
    fields = update.to_dict() | ({"mask": mask} if update.result else {})
    return json.dumps(fields, allow_nan=False, separators=(",", ":"))


def _place(folder: Path, name: str) -> Path:
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    return path

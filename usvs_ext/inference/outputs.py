"""Writing a run's masks, overlays and records, on a thread of its own.

Ctrl-C stops only the main thread, which then waits for this one, so every file ends whole.
"""

import json
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from usvs_ext.errors import InputError
from usvs_ext.files import PathLike, append_line, check_fresh_folder
from usvs_ext.inference.result import Result
from usvs_ext.media.masks import write_mask
from usvs_ext.media.pictures import encode_jpeg
from usvs_ext.media.video import VideoWriter

STDOUT = "-"
MOST_WAITING = 2

Record = dict[str, Any]


def check_destination(out: PathLike, masks: bool | None, overlays: bool | None) -> None:
    """Refuse a folder that is in use, or pictures that would have no folder."""
    if str(out) != STDOUT:
        check_fresh_folder(Path(out))
    elif masks or overlays:
        raise InputError("masks and overlays need a folder to go to, not stdout")


class Outputs:
    """A folder, or for ``"-"`` records alone on stdout. Close it, as with ``closing``."""

    def __init__(self, out: PathLike, masks: bool, overlays: bool) -> None:
        self._folder, in_folder = Path(out), str(out) != STDOUT
        self._masks, self._overlays = masks and in_folder, overlays and in_folder
        self._records = self._place("results.jsonl") if in_folder else None
        if self._records:
            self._records.touch(exist_ok=False)
        self._worker, self._waiting = ThreadPoolExecutor(1), deque[Future[None]]()
        self._video: VideoWriter | None = None

    def add(
        self,
        record: Callable[[], Record],
        result: Result | None = None,
        name: object = "",
        frame: tuple[int, float] | None = None,
    ) -> None:
        """Queue a record, and the pictures of its result. ``frame`` is an index and a time."""
        self._waiting.append(self._worker.submit(self._write, record, result, name, frame))
        while self._waiting and (len(self._waiting) > MOST_WAITING or self._waiting[0].done()):
            self._waiting.popleft().result()

    def close(self) -> None:
        """Finish what is queued."""
        self._waiting.append(self._worker.submit(self._finish))
        self._worker.shutdown()
        for job in self._waiting:
            job.result()

    def _write(
        self,
        record: Callable[[], Record],
        result: Result | None,
        name: object,
        frame: tuple[int, float] | None,
    ) -> None:
        mask = None
        if result and self._masks:
            mask = f"masks/{name}/{frame[0]:06}.png" if frame else f"masks/{name}.png"
            write_mask(self._place(mask), result.mask, result.classes, by_model=True)
        fields = record() | ({"mask": mask} if result else {})
        line = json.dumps(fields, allow_nan=False, separators=(",", ":"))
        if self._records:
            append_line(self._records, line)
        else:
            print(line, flush=True)
        if result and self._overlays and frame:
            self._video_of(f"overlays/{name}.mp4").write(result.overlay(), frame[1])
        elif result and self._overlays:
            self._place(f"overlays/{name}.jpg").write_bytes(encode_jpeg(result.overlay(), 90))

    def _video_of(self, name: str) -> VideoWriter:
        if not self._video or self._video.path != self._folder / name:
            if self._video:
                self._video.close()
            self._video = VideoWriter(self._place(name))
        return self._video

    def _finish(self) -> None:
        if self._video:
            self._video.close()

    def _place(self, name: str) -> Path:
        path = self._folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

"""The folder of a run, which a restarted service may go on in."""

import os
import re
import shutil
from pathlib import Path

from usvs_ext.core.errors import InputError
from usvs_ext.core.files import append_line, atomic_write, check_fresh_folder, check_writable

RECORDS = "results.jsonl"
PARTS = 10
"""Under a size limit, records are put aside each time they fill this part of it."""


def check_folder(folder: Path, append: bool) -> None:
    """Refuse one that is in use, unless it holds a run that may be added to."""
    if not (append and _holds_records(folder)):
        check_fresh_folder(folder)
    check_writable(folder)


def _holds_records(folder: Path) -> bool:
    return (folder / RECORDS).is_file() or bool(_numbers(folder))


def unused_name(folder: Path) -> str:
    """For a live run's masks and overlay: ``live``, or after earlier runs ``live-2`` and so on."""
    taken = {path.stem for part in ("masks", "overlays") for path in (folder / part).glob("live*")}
    names = ("live" if i == 1 else f"live-{i}" for i in range(1, len(taken) + 2))
    return next(name for name in names if name not in taken)


class RecordLog:
    """Writes to ``results.jsonl``. Earlier records are in ``results.1.jsonl``, ``results.2.jsonl``…

    With ``keep_mb`` the oldest of those are deleted, so that all together stay under it.
    """

    def __init__(self, folder: Path, keep_mb: float | None = None) -> None:
        self._folder, self._path, self._size = folder, folder / RECORDS, 0
        self._most = None if keep_mb is None else keep_mb * 1e6
        folder.mkdir(parents=True, exist_ok=True)
        self._start_a_file()  # as a power cut may have torn the last line of the old one

    def write(self, line: str) -> None:
        if self._most and self._size + len(line) >= self._most / PARTS:
            self._start_a_file()
        append_line(self._path, line)
        self._size += len(line) + 1

    def _start_a_file(self) -> None:
        if self._path.exists() and self._path.stat().st_size:
            self._path.rename(self._part(max(_numbers(self._folder), default=0) + 1))
        self._path.touch()
        self._size = 0
        if self._most:
            room = self._most * (1 - 1 / PARTS)
            for part in map(self._part, sorted(_numbers(self._folder), reverse=True)):
                if (size := part.stat().st_size) > room:
                    _keep_end(part, int(room))
                room -= size

    def _part(self, number: int) -> Path:
        return self._folder / f"results.{number}.jsonl"


def _keep_end(path: Path, most: int) -> None:
    """Keep only the whole lines in its last bytes. A run with no limit may have left it huge."""
    if most > 0:
        with path.open("rb") as old, atomic_write(path) as scratch, scratch.open("wb") as new:
            old.seek(-most - 1, os.SEEK_END)
            old.readline()
            shutil.copyfileobj(old, new)
    if most <= 0 or not path.stat().st_size:
        path.unlink()


def check_size_limit(keep_mb: float | None, with_pictures: bool) -> None:
    if keep_mb is not None and not keep_mb >= 1:
        raise InputError(f"the records' size limit must be 1 MB or more, got {keep_mb}")
    if keep_mb is not None and with_pictures:
        raise InputError("a size limit is for records alone: masks and overlays would outgrow it")


def _numbers(folder: Path) -> list[int]:
    names = (re.fullmatch(r"results\.([1-9]\d*)\.jsonl", p.name) for p in folder.glob("results.*"))
    return [int(name[1]) for name in names if name]

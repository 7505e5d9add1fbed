"""Listing and writing files the same way everywhere."""

import os
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from usvs_ext.core.errors import InputError

PathLike = str | os.PathLike[str]
MAX_TEXT_BYTES = 64 << 20


def user_path(given: PathLike) -> Path:
    """A path as a user gives it, in which ``~`` is their home unless it names something here."""
    # pathlib's versions raise for a name that is too long, and for `~hull.png`.
    return Path(given if os.path.exists(given) else os.path.expanduser(given))  # noqa: PTH110, PTH111


def natural_key(path: Path) -> list[list[str | int]]:
    """Sort key that puts ``frame2`` before ``frame10``."""
    return [
        [int(run) if i % 2 else run.casefold() for i, run in enumerate(re.split(r"(\d+)", part))]
        for part in path.parts
    ]


def list_files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Files with these suffixes anywhere under ``folder``, in natural order, hidden ones aside."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}")

    found = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    wanted = [path for path in found if path.suffix.lower() in suffixes]
    return sorted(wanted, key=lambda path: (natural_key(path), path))


def holds_files(folder: Path) -> bool:
    """Whether this is a folder with something in it, other than what a killed write left."""
    return folder.is_dir() and any(not path.match(".*.partial") for path in folder.iterdir())


def check_writable(path: Path) -> None:
    """Refuse, before any work is done, a place that can't be written or made."""
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        why = "there is no permission to write in" if nearest.is_dir() else "this is no folder:"
        raise InputError(f"can't write to {path}: {why} {nearest}")


def check_fresh_folder(folder: Path) -> None:
    """Refuse a path that is taken by a file or a folder with something in it, or is read-only."""
    if holds_files(folder) or (folder.exists() and not folder.is_dir()):
        raise InputError(f"{folder} already exists and is not an empty folder: choose another")
    check_writable(folder)


def make_fresh_folder(folder: Path) -> None:
    """Create ``folder``, refusing one that already holds something."""
    check_fresh_folder(folder)
    folder.mkdir(parents=True, exist_ok=True)


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces ``path`` only once the block has ended well."""
    scratch = path.with_name(f".{path.name}.partial")
    try:
        yield scratch
        with scratch.open("rb") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def atomic_fill(folder: Path) -> Iterator[Path]:
    """Yield a hidden folder, whose contents move to the new ``folder`` once the block ends well."""
    make_fresh_folder(folder)
    scratch = folder / ".files.partial"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    try:
        yield scratch
        for path in list(scratch.iterdir()):
            path.rename(folder / path.name)
    finally:
        shutil.rmtree(scratch)


def append_line(path: Path, line: str) -> None:
    """Add a whole line to a file, or on a full disk none of it."""
    before = path.stat().st_size
    try:
        with path.open("a", encoding="utf-8") as file:
            file.write(line + "\n")
    except OSError:
        os.truncate(path, before)
        raise


def check_file_size(path: Path, most: int) -> None:
    """Refuse a file of more than ``most`` bytes."""
    if path.stat().st_size > most:
        raise InputError(f"{path} is over the limit of {most >> 20} MB for a file of its kind")


def read_bytes(path: Path, most: int) -> bytes:
    """A file's bytes. One with more than ``most`` is refused unread."""
    try:
        check_file_size(path, most)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def read_text(path: Path, most: int = MAX_TEXT_BYTES) -> str:
    """A UTF-8 file's text, with or without a byte-order mark."""
    try:
        return read_bytes(path, most).decode("utf-8-sig")
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text: save it again as UTF-8") from error


def read_lines(path: Path) -> list[str]:
    """The lines that hold something, stripped."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def spreadsheet_row(*cells: object) -> list[object]:
    """Cells for a CSV file, with a quote before any text that would run as a formula."""
    return [f"'{c}" if isinstance(c, str) and c.startswith(tuple("=+-@\t\r")) else c for c in cells]

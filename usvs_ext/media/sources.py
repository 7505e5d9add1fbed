"""From the paths that a user gives to a list of files, each with an output name of its own."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

from usvs_ext.core.errors import InputError
from usvs_ext.core.files import PathLike, list_files
from usvs_ext.media.addresses import redact
from usvs_ext.media.pictures import PICTURE_SUFFIXES
from usvs_ext.media.video import VIDEO_SUFFIXES

UNREADABLE_SUFFIXES = frozenset({".heic", ".heif", ".dng"})
"""Cameras' own formats. They are listed, so as to be reported and not passed over in silence."""


@dataclass(frozen=True)
class Source:
    """A picture or video, and the relative path, without suffix, of its outputs."""

    path: Path
    name: Path

    @property
    def is_video(self) -> bool:
        return self.path.suffix.lower() in VIDEO_SUFFIXES


def as_list(given: PathLike | int | Iterable[PathLike | int]) -> list[PathLike | int]:
    """One source, or several."""
    return [given] if isinstance(given, str | int | os.PathLike) else list(given)


def find_sources(given: Iterable[PathLike | int]) -> tuple[list[Source], list[str]]:
    """The files to process, in order, and a message for each path that gives none."""
    paths = [Path(str(path)) for path in given]
    found: dict[Path, Path] = {}
    problems = []
    for path in paths:
        if path.is_dir():
            files = list_files(path, PICTURE_SUFFIXES | VIDEO_SUFFIXES | UNREADABLE_SUFFIXES)
            top = Path(path.resolve().name if len(paths) > 1 else "")
            found |= {file: top / file.relative_to(path) for file in files}
            if not files:
                problems.append(f"{path}: the folder holds no pictures or videos")
        elif path.exists():
            found[path] = Path(path.name)
        else:
            hint = "; a stream's URL must start with rtsp://, http:// or udp://" * (
                ":" in str(path)
            )
            problems.append(f"{redact(str(path))}: no such file or folder{hint}")
    if not found:
        raise InputError("\n".join(problems) or "no sources were given")

    # A video's masks go in a folder of its name, so the names of real folders are taken too.
    # Case is folded for the sake of memory cards, which don't tell `A` from `a`.
    taken = {str(parent).casefold() for name in found.values() for parent in name.parents}
    sources = []
    for path, name in found.items():
        choices = chain([name.with_suffix(""), name], (Path(f"{name}-{i}") for i in count(2)))
        free = next(choice for choice in choices if str(choice).casefold() not in taken)
        taken.add(str(free).casefold())
        sources.append(Source(path, free))
    return sources, problems

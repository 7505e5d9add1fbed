"""From the paths that a user gives to a list of files, each with an output name of its own."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

from usvs_ext.core.errors import InputError
from usvs_ext.core.files import PathLike, list_files, user_path
from usvs_ext.core.frame import Frame
from usvs_ext.media.addresses import redact
from usvs_ext.media.pictures import PICTURE_SUFFIXES, read_picture
from usvs_ext.media.video import VIDEO_SUFFIXES, count_frames, read_video

BAG_SUFFIXES = frozenset({".bag", ".mcap", ".db3"})
UNREADABLE_SUFFIXES = frozenset({".heic", ".heif", ".dng"})
"""Cameras' own formats. They are listed, so as to be reported and not passed over in silence."""


@dataclass(frozen=True)
class Source:
    """A picture, video or bag, and the relative path, without suffix, of its outputs."""

    path: Path
    name: Path
    topic: str | None = None
    """Of a bag's images."""

    @property
    def is_video(self) -> bool:
        """A bag is one too."""
        return self.path.suffix.lower() in VIDEO_SUFFIXES or is_bag(self.path)

    def frames(self) -> Iterator[Frame]:
        if is_bag(self.path):
            from usvs_ext.media.bags import read_bag

            yield from read_bag(self.path, self.topic)
        elif self.is_video:
            yield from read_video(self.path)
        else:
            pixels = read_picture(self.path)
            yield Frame(lambda: pixels)

    def count_frames(self) -> int:
        """An estimate, from the header."""
        if is_bag(self.path):
            from usvs_ext.media.bags import count_images

            return count_images(self.path, self.topic)
        return count_frames(self.path) if self.is_video else 1


def is_bag(path: Path) -> bool:
    """A bag's file, or the folder that ROS 2 records a bag's files in."""
    if path.is_dir():
        return (path / "metadata.yaml").is_file() and any(
            file.suffix in BAG_SUFFIXES for file in path.iterdir()
        )
    return path.suffix.lower() in BAG_SUFFIXES


def as_list(given: PathLike | int | Iterable[PathLike | int]) -> list[PathLike | int]:
    """One source, or several."""
    return [given] if isinstance(given, str | int | os.PathLike) else list(given)


def find_sources(
    given: Iterable[PathLike | int], topic: str | None = None
) -> tuple[list[Source], list[str]]:
    """The files to process, in order, and a message for each path that gives none."""
    paths = [user_path(str(path)) for path in given]
    found: dict[Path, Path] = {}
    problems = []
    for path in paths:
        if path.is_dir() and not is_bag(path):
            files = list_files(
                path, PICTURE_SUFFIXES | VIDEO_SUFFIXES | BAG_SUFFIXES | UNREADABLE_SUFFIXES
            )
            top = Path(path.resolve().name if len(paths) > 1 else "")
            found |= {file: top / file.relative_to(path) for file in files}
            if not files:
                problems.append(f"{path}: the folder holds no pictures or videos")
        elif path.exists():
            found[path] = Path(path.resolve().name if path.is_dir() else path.name)
        else:
            problem = f"{redact(str(path))}: no such file or folder"
            if ":" in str(path):
                problem += "; a stream's URL must start with rtsp://, http:// or udp://"
            problems.append(problem)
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
        sources.append(Source(path, free, topic))
    return sources, problems

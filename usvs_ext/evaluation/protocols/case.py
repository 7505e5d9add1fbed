"""What the benchmarks have in common."""

import functools
import typing
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from usvs_ext.core.errors import DAMAGE, InputError
from usvs_ext.core.files import check_file_size
from usvs_ext.evaluation.percentages import percent
from usvs_ext.media.masks import open_mask
from usvs_ext.media.pictures import UInt8Array, read_picture

OBSTACLE, WATER, SKY = range(3)
"""The ids of the masks that are counted. What a model can't see is given as obstacle."""
MAX_BYTES = 256 << 20
MICROPIXELS = 1e6
"""An edge's errors are summed in these, as counts are whole numbers."""

Counts = Counter[str]
Summary = dict[str, float | None]


@dataclass(frozen=True)
class Case:
    """One frame of a benchmark. ``name`` is its mask's path, less the suffix."""

    name: str
    picture: Callable[[], UInt8Array]
    count: Callable[[UInt8Array], Counts]


class Protocol(typing.Protocol):
    """What each benchmark's module has."""

    NAME: str

    def is_in(self, folder: Path) -> bool: ...
    def cases(self, folder: Path) -> Iterator[Case]: ...
    def summary(self, counts: Counts) -> Summary: ...


def at_size(
    size: tuple[int, int], path: Path, read: Callable[[], UInt8Array] | None = None
) -> UInt8Array:
    """The picture of ``path``, if it has the (height, width) that its truth is for."""
    picture = read() if read else read_picture(path)
    if picture.shape[:2] != size:
        found, wanted = ("{1}x{0}".format(*shape) for shape in (picture.shape, size))
        raise InputError(f"{path} is {found}, but its truth is for the published {wanted}")
    return picture


def detection_scores(counts: Counts, prefix: str = "") -> Summary:
    """From the counts ``tp``, ``fp`` and ``fn``."""
    tp, fp, fn = (counts[prefix + key] for key in ("tp", "fp", "fn"))
    scores = {
        "tp": tp,
        "fp": fp,
        "fn": fn,
        "precision": percent(tp, tp + fp),
        "recall": percent(tp, tp + fn),
        "f1": percent(2 * tp, 2 * tp + fp + fn),
    }
    return {prefix + key: value for key, value in scores.items()}


@contextmanager
def reading(path: Path, benchmark: str) -> Iterator[None]:
    """Turns a fault in a file's form into an error that names it."""
    try:
        yield
    except InputError:
        raise
    except (*DAMAGE, OSError) as error:
        raise InputError(f"{path} is not a whole {benchmark} file ({error!r})") from error


@functools.lru_cache(1)
def read_region(path: Path, size: tuple[int, ...]) -> NDArray[np.bool_]:
    """Where a picture is not black, at this (height, width)."""
    picture = open_mask(path).convert("L").resize((size[1], size[0]), Image.Resampling.NEAREST)
    return np.asarray(picture) > 0


def read_mat(path: Path) -> dict[str, Any]:
    """A MATLAB file, with its structs as dicts and its sides of length 1 dropped."""
    from scipy.io import loadmat

    check_file_size(path, MAX_BYTES)
    try:
        return dict(loadmat(path, simplify_cells=True))
    except Exception as error:  # SciPy raises a dozen types for a damaged file
        raise InputError(f"{path} is damaged, or not a MATLAB file up to version 7") from error

"""The Singapore Maritime Dataset (Prasad and others, 2017): videos with boxes and a horizon.

It has no official evaluator for masks, so its boxes are counted as any others are.
"""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from usvs_ext.core.boxes import Boxes, clipped
from usvs_ext.core.errors import InputError
from usvs_ext.core.frame import Frame
from usvs_ext.evaluation.boxes import count_boxes
from usvs_ext.evaluation.percentages import mean
from usvs_ext.evaluation.protocols.case import (
    MICROPIXELS,
    OBSTACLE,
    WATER,
    Case,
    Counts,
    Summary,
    at_size,
    detection_scores,
    read_mat,
    reading,
)
from usvs_ext.media.pictures import UInt8Array
from usvs_ext.media.video import read_video
from usvs_ext.navigation.lens import Points

NAME = "SMD"
SIZE = (1080, 1920)
LEAST_SHARE = 0.99
KINDS = ("ObjectGT", "HorizonGT")
NOT_AFLOAT = (0, 9)
"""The classes of a bad entry, and of birds and planes."""


def is_in(folder: Path) -> bool:
    return (folder / "Videos").is_dir() and any(folder.glob("*GT/*GT.mat"))


def cases(folder: Path) -> Iterator[Case]:
    """Each frame that has boxes or a horizon."""
    names = {
        path.stem.removesuffix(f"_{k}") for k in KINDS for path in folder.glob(f"{k}/*_{k}.mat")
    }
    for name in sorted(names):
        video = folder / "Videos" / f"{name}.avi"
        objects, horizons = (folder / kind / f"{name}_{kind}.mat" for kind in KINDS)
        with reading(objects, NAME):
            boxes = dict(enumerate(map(_boxes, _rows(objects))))
        with reading(horizons, NAME):
            lines = dict(enumerate(map(_horizon, _rows(horizons))))
        for index, frame in enumerate(_frames(video, max(len(boxes), len(lines)))):
            scoring = partial(count, boxes.get(index), lines.get(index))
            yield Case(f"{name}/{index:06}", partial(at_size, SIZE, video, frame.pixels), scoring)


def _frames(video: Path, wanted: int) -> Iterator[Frame]:
    """The first so many. A video that is much shorter than its truth is refused."""
    if not video.is_file():
        raise InputError(f"{video} is missing")
    given = 0
    try:
        for frame in islice(read_video(video), wanted):
            given += 1
            yield frame
    except InputError as error:
        raise InputError(f"{video}: {error}") from error
    if given < LEAST_SHARE * wanted:
        raise InputError(f"{video} has {given} frames, and its truth {wanted}")


def _rows(path: Path) -> list[dict[str, Any]]:
    rows = read_mat(path)["structXML"] if path.exists() else []
    return [rows] if isinstance(rows, dict) else list(rows)


def _boxes(row: dict[str, Any]) -> Boxes:
    stored = np.asarray(row["BB"], float).reshape(-1, 4)
    kinds = np.ravel(row["Object"])[: len(stored)]
    stored = stored[~np.isin(kinds, NOT_AFLOAT) & np.isfinite(stored).all(1)]
    return np.hstack([stored[:, :2], stored[:, :2] + stored[:, 2:]]) - 1  # MATLAB counts from 1


def _horizon(row: dict[str, Any]) -> Points | None:
    """A point of it, and its slope. Some frames have none."""
    numbers = np.hstack([row[key] for key in ("X", "Y", "Nx", "Ny")]).astype(float)
    if len(numbers) != 4 or not np.isfinite(numbers).all() or numbers[3] == 0:
        return None
    x, y, normal_x, normal_y = numbers
    return np.array([x - 1, y - 1, -normal_x / normal_y])


def count(boxes: Boxes | None, horizon: Points | None, mask: UInt8Array) -> Counts:
    counts = Counter[str]()
    if boxes is not None:
        boxes = clipped(boxes, mask.shape)
        obstacle, water = ((mask == own).view(np.uint8) for own in (OBSTACLE, WATER))
        own = count_boxes(boxes, obstacle, water)
        counts.update(tp=own["found"], fn=own["total"] - own["found"], fp=own["false"])
    if horizon is not None:
        counts.update(_count_edge(horizon, boxes, mask))
    return counts


def _count_edge(horizon: Points, boxes: Boxes | None, mask: UInt8Array) -> Counts:
    """How far the water's top is from the horizon, in the columns where no box hides that."""
    (height, width), (x, y, slope) = mask.shape, horizon
    true_rows = y + slope * (np.arange(width) - x)
    is_scored = (true_rows >= 0) & (true_rows < height)
    for left, top, right, bottom in () if boxes is None else boxes.astype(int):
        is_scored[left:right] &= (true_rows[left:right] < top) | (true_rows[left:right] > bottom)
    if not is_scored.any():
        return Counter()
    is_water = mask == WATER
    rows = np.where(is_water.any(0), is_water.argmax(0), height)
    error = np.abs(rows - true_rows)[is_scored].mean()
    return Counter(edge_frames=1, edge_error=round(MICROPIXELS * error))


def summary(counts: Counts) -> Summary:
    edge_error = mean(counts["edge_error"] / MICROPIXELS, counts["edge_frames"])
    return detection_scores(counts) | {"edge_error": edge_error}

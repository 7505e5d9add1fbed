"""MODD2 (Bovcon and others, 2018): the sea's edge, and the obstacles that are holes in the sea."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from usvs_ext.core.boxes import Boxes, areas, clipped, intersections, pieces_of, window_of
from usvs_ext.core.errors import InputError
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
    read_region,
    reading,
)
from usvs_ext.media.pictures import UInt8Array
from usvs_ext.navigation.lens import Points

NAME = "MODD2"
FRAMES_OF = {"annotationsV2": "frames", "annotationsV2_rectified": "framesRectified"}
OUTINGS = ("kope67", "kope71", "kope75", "kope81", "kope82")
"""In the order of their masks of the boat's own parts."""
SIZE = (958, 1278)
LEAST_OVERLAP, LEAST_AREA = 0.15, 25


@dataclass(frozen=True)
class Truth:
    edge: Points
    """(N, 2): x and y along the sea's edge."""
    boxes: Boxes
    own_boat: Path | None = None


def is_in(folder: Path) -> bool:
    return any((folder / name).is_dir() for name in FRAMES_OF)


def cases(folder: Path) -> Iterator[Case]:
    """The left camera's raw frames, or the rectified ones if only they have their truth."""
    truths = next(name for name in FRAMES_OF if (folder / name).is_dir())
    for path in sorted((folder / truths).glob("*/ground_truth/*L.mat")):
        sequence = path.parents[1].name
        picture = folder / "video_data" / sequence / FRAMES_OF[truths] / f"{path.stem}.jpg"
        truth = read_truth(path, _own_boat(folder, sequence))
        yield Case(
            f"{sequence}/{path.stem}", partial(at_size, SIZE, picture), partial(count, truth)
        )


def _own_boat(folder: Path, sequence: str) -> Path | None:
    outing = sequence.partition("-")[0]
    if outing not in OUTINGS:
        return None
    path = folder / "USV_parts_masks" / f"plovba_{OUTINGS.index(outing) + 1}_L.png"
    return path if path.is_file() else None


def read_truth(path: Path, own_boat: Path | None = None) -> Truth:
    with reading(path, NAME):
        stored = read_mat(path)["annotations"]
        edge = np.asarray(stored["sea_edge"], float).reshape(-1, 2)
        boxes = np.asarray(stored["obstacles"], float).reshape(-1, 4)
    edge, boxes = (rows[np.isfinite(rows).all(1)] for rows in (edge, boxes))
    if not len(edge):
        raise InputError(f"{path} has no sea edge")
    # MATLAB counts from 1, and a box takes in both of its ends.
    corners = np.hstack([boxes[:, :2] - 1, boxes[:, :2] + boxes[:, 2:]]).round()
    return Truth(edge[edge[:, 0].argsort()] - 1, corners, own_boat)


def count(truth: Truth, mask: UInt8Array) -> Counts:
    if truth.own_boat:
        mask = np.where(read_region(truth.own_boat, mask.shape), np.uint8(WATER), mask)
    height, width = mask.shape
    true_edge = np.interp(np.arange(width), *truth.edge.T).round().clip(0, height)
    is_true_sea = np.arange(height)[:, None] >= true_edge
    boxes = clipped(truth.boxes, mask.shape)
    is_large = np.array([not is_true_sea[window_of(box)].all() for box in boxes], bool)
    for box in boxes[is_large]:
        is_true_sea[window_of(box)] = False

    sea, holes = _sea_and_holes(mask)
    counts = _match(holes, boxes[~is_large], boxes[is_large], sea, is_true_sea)
    error = np.sqrt(np.square(sea.argmax(0) - is_true_sea.argmax(0)).mean())
    counts.update(frames=1, edge_error=round(MICROPIXELS * error))
    return counts


def _sea_and_holes(mask: UInt8Array) -> tuple[np.ndarray, Boxes]:
    """The largest piece of water, with its holes filled, and the boxes of those with obstacle."""
    labels, _, sizes = pieces_of(mask == WATER)
    is_sea = labels == (sizes.argmax() + 1 if len(sizes) else -1)
    labels, boxes, _ = pieces_of(~is_sea)
    is_hole = boxes[:, 1] > 0
    has_obstacle = np.isin(np.arange(len(boxes)) + 1, labels[mask == OBSTACLE])
    filled = np.array([True, *is_hole])[labels]
    return filled, boxes[is_hole & has_obstacle & (areas(boxes) >= LEAST_AREA)]


def _match(
    holes: Boxes, small: Boxes, large: Boxes, is_sea: np.ndarray, is_true_sea: np.ndarray
) -> Counts:
    def is_past_the_edge(boxes: Boxes, sea: np.ndarray) -> np.ndarray:
        return np.array([sea[window_of(box)].mean() < 1 - LEAST_OVERLAP for box in boxes], bool)

    shared = intersections(holes, small)
    is_pair = shared >= LEAST_OVERLAP * (areas(holes)[:, None] + areas(small) - shared)
    is_found = (is_pair.any(0) | is_past_the_edge(small, is_sea))[areas(small) >= LEAST_AREA]
    is_on_large = (intersections(holes, large) >= LEAST_OVERLAP * areas(holes)[:, None]).any(1)
    is_excused = is_pair.any(1) | is_on_large | is_past_the_edge(holes, is_true_sea)
    return Counter(tp=int(is_found.sum()), fn=int((~is_found).sum()), fp=int((~is_excused).sum()))


def summary(counts: Counts) -> Summary:
    edge_error = mean(counts["edge_error"] / MICROPIXELS, counts["frames"])
    return detection_scores(counts) | {"edge_error": edge_error}

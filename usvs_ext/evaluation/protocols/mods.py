"""MODS (Bovcon and others, 2021): obstacles by their coverage, and the land's edge."""

import bisect
import json
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from usvs_ext.core.boxes import Boxes, areas, clipped, pieces_of, window_of
from usvs_ext.core.errors import InputError
from usvs_ext.core.files import read_bytes
from usvs_ext.evaluation.percentages import mean, percent
from usvs_ext.evaluation.protocols.case import (
    MAX_BYTES,
    MICROPIXELS,
    OBSTACLE,
    Case,
    Counts,
    Summary,
    at_size,
    detection_scores,
    read_region,
    reading,
)
from usvs_ext.media.pictures import UInt8Array
from usvs_ext.navigation.camera import Camera
from usvs_ext.navigation.lens import Lens, Points

NAME, TRUTH_FILE = "MODS", "mods.json"
COLORS = ((0, 0, 0), (255, 0, 0), (0, 255, 0))
"""Of obstacle, water and sky, as the official evaluator reads them."""
SIZE = (958, 1278)
LEAST_COVERAGE, LEAST_AREA = 0.5, 25
IGNORED_MARGIN, EDGE_REACH = 10, 20
"""In pixels."""
LAND_MARGIN = 0.01
"""Of the frame's width."""
CAMERA_HEIGHT, DANGER_RANGE = 1, 15
"""In metres."""
IMU_OFFSETS = {
    "": (-0.073, 0.039),
    "kope101": (-0.043, 0.039),
    "kope102": (-0.043, 0.049),
    "kope103-00007600": (-0.063, 0.039),
    "kope104-00008600": (-0.093, 0.039),
    "stru02": (-0.063, 0.039),
    "stru02-00011440": (-0.063, 0.059),
}
"""Radians to take from the stored pitch and roll, from the sequence of this name on."""


@dataclass(frozen=True)
class Truth:
    boxes: Boxes
    ignored: Boxes
    edges: list[Points]
    """Each is (N, 2): x and y along a stretch where water meets land."""
    is_exhaustive: bool
    camera: Camera
    own_boat: Path | None = None


def is_in(folder: Path) -> bool:
    return (folder / TRUTH_FILE).is_file()


def cases(folder: Path) -> Iterator[Case]:
    found: list[Case] = []
    with reading(folder / TRUTH_FILE, NAME):
        document = json.loads(read_bytes(folder / TRUTH_FILE, MAX_BYTES))
        for sequence in document["dataset"]["sequences"]:
            found += _of_sequence(folder, sequence)
    return iter(found)


def _of_sequence(folder: Path, sequence: dict[str, Any]) -> Iterator[Case]:
    parts = [Path(part).name for part in sequence["path"].strip().split("/") if part.strip(".")]
    name, frames = parts[0], folder.joinpath("sequences", *parts)
    lens = _read_lens(folder / "calibration" / f"calibration-{name.partition('-')[0]}.yaml")
    offsets = np.degrees([*IMU_OFFSETS.values()][bisect.bisect([*IMU_OFFSETS], name) - 1])
    own_boat = next(frames.parent.rglob("ignore_mask.png"), None)
    for frame in sequence["frames"]:
        pitch, roll = (np.array([frame["pitch"], frame["roll"]], float) - offsets).tolist()
        truth = Truth(
            _boxes([one for one in frame["obstacles"] if one["type"] != "negative"]),
            _boxes([one for one in frame["obstacles"] if one["type"] == "negative"]),
            [_line(edge) for edge in frame["water_edges"] if np.size(edge["x_axis"]) > 1],
            bool(sequence["exhaustive"] and frame["exhaustive"]),
            Camera(CAMERA_HEIGHT, calibration=lens, pitch=pitch, roll=roll),
            own_boat,
        )
        picture = frames / Path(frame["image_file_name"]).name
        yield Case(f"{name}/{picture.stem}", partial(at_size, SIZE, picture), partial(count, truth))


def _boxes(obstacles: list[dict[str, Any]]) -> Boxes:
    stored = np.asarray_chkfinite([one["bbox"] for one in obstacles], float).reshape(-1, 4).round()
    return np.hstack([stored[:, :2], stored[:, :2] + stored[:, 2:]])


def _line(edge: dict[str, Any]) -> Points:
    points = np.asarray_chkfinite([edge["x_axis"], edge["y_axis"]], float).reshape(2, -1).T - 1
    return points[points[:, 0].argsort()]


def _read_lens(path: Path) -> Lens:
    """The left camera's, of a stereo pair."""
    text = read_bytes(path, MAX_BYTES).decode()
    try:
        stored = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        (fx, _, cx), (_, fy, cy), _ = stored.getNode("M1").mat().tolist()
        return Lens((fx, fy), (cx, cy), SIZE, tuple(stored.getNode("D1").mat().ravel().tolist()))
    except (cv2.error, SystemError, AttributeError) as error:
        raise InputError(f"{path} has no camera M1 and D1") from error


def count(truth: Truth, mask: UInt8Array) -> Counts:
    claimed, boxes = _claimed(truth, mask), clipped(truth.boxes, mask.shape)
    edge = _edge_rows(truth.edges, mask.shape)
    counted = boxes[areas(boxes) >= LEAST_AREA]
    is_found = np.array([claimed[window_of(b)].mean() >= LEAST_COVERAGE for b in counted], bool)
    kinds = {"tp": counted[is_found], "fn": counted[~is_found]}
    if truth.is_exhaustive:
        kinds["fp"] = _false_pieces(claimed, boxes, edge)

    counts = _count_edge(claimed, boxes, edge)
    for kind, own in kinds.items():
        counts[kind] = len(own)
        counts[f"danger_{kind}"] = _count_in_danger(own, truth.camera, mask.shape)
    return counts


def _claimed(truth: Truth, mask: UInt8Array) -> np.ndarray:
    """The predicted obstacles, less what is ignored and what is too small."""
    claimed = mask == OBSTACLE
    for box in clipped(truth.ignored + IGNORED_MARGIN * np.array([-1, -1, 1, 1]), mask.shape):
        claimed[window_of(box)] = False
    if truth.own_boat:
        claimed &= ~read_region(truth.own_boat, mask.shape)
    labels, _, sizes = pieces_of(claimed)
    return np.array([False, *(sizes >= LEAST_AREA)])[labels]


def _edge_rows(edges: list[Points], size: tuple[int, ...]) -> np.ndarray:
    """For each column the first row under the land, or 0 where none is marked."""
    rows = np.zeros(size[1])
    for edge in edges:
        land_ends = np.interp(np.arange(size[1]), edge[:, 0], edge[:, 1], left=-1, right=-1)
        rows = np.maximum(rows, land_ends + 1)
    return rows.round().clip(0, size[0] - 1).astype(int)


def _count_edge(claimed: np.ndarray, boxes: Boxes, edge: np.ndarray) -> Counts:
    """How far each point of the true edge is from the nearest foot of a predicted obstacle."""
    is_scored = edge > 0
    for box in boxes:
        columns = window_of(box)[1]
        if (edge[columns] > box[1]).any():  # it hides the edge
            is_scored[columns] = False
    if not is_scored.any():
        return Counter()
    is_under_a_foot = np.vstack([np.zeros_like(claimed[:1]), claimed[:-1] & ~claimed[1:]])
    others = (~is_under_a_foot).view(np.uint8)
    distances = cv2.distanceTransform(others, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    errors = distances[edge[is_scored], np.flatnonzero(is_scored)]
    is_met = errors <= EDGE_REACH
    errors = np.where(is_met, errors, edge[is_scored])  # as if the water reached the frame's top
    return Counter(
        edge_frames=1,
        edge_error=round(MICROPIXELS * errors.mean()),
        edge_columns=len(errors),
        edge_met=int(is_met.sum()),
    )


def _false_pieces(claimed: np.ndarray, boxes: Boxes, edge: np.ndarray) -> Boxes:
    """The boxes of those on the water that neither lie in a true box nor cover one."""
    rows = np.arange(len(claimed))[:, None]
    is_land = rows < edge
    hangs_from_land = np.logical_and.accumulate(claimed | is_land) & (edge > 0)
    reach = math.ceil(LAND_MARGIN * claimed.shape[1])
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach + 1,) * 2)
    is_afloat = cv2.dilate(hangs_from_land.view(np.uint8), disc) == 0
    labels, pieces, sizes = pieces_of(claimed & is_afloat)
    is_false = sizes > LEAST_AREA
    for box, area in zip(boxes, areas(boxes), strict=True):
        inside = np.bincount(labels[window_of(box)].ravel(), minlength=len(pieces) + 1)[1:]
        is_false &= inside <= LEAST_COVERAGE * np.minimum(area, sizes)
    return pieces[is_false]


def _count_in_danger(boxes: Boxes, camera: Camera, size: tuple[int, ...]) -> int:
    """Those with a bottom corner, or the middle between them, within the danger zone."""
    if not len(boxes):
        return 0
    view, (left, _, right, bottom) = camera.view(size[0], size[1]), boxes.T
    columns = np.concatenate([left, (left + right - 1) / 2, right - 1])
    _, dips = view.angles(np.column_stack([columns, np.tile(bottom - 1, 3)]))
    return int((view.distance(dips) <= DANGER_RANGE).reshape(3, -1).any(0).sum())


def summary(counts: Counts) -> Summary:
    return {
        **detection_scores(counts),
        **detection_scores(counts, "danger_"),
        "edge_error": mean(counts["edge_error"] / MICROPIXELS, counts["edge_frames"]),
        "edge_robustness": percent(counts["edge_met"], counts["edge_columns"]),
    }

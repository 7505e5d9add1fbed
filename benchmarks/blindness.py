"""What becomes of a clear frame's obstacles as the view fades, from clear to blind.

python benchmarks/blindness.py DATA [--model FILE] [--every N]
"""

from pathlib import Path

import cv2
import numpy as np
import typer

from usvs_ext import Segmenter
from usvs_ext.cli.common import print_table
from usvs_ext.data.dataset import open_dataset

RNG = np.random.default_rng(0)
LEAST_AREA, LARGE = 30, 400
"""Of an obstacle that counts, and of a large one, in pixels of 512×384."""
SIZE, OBSTACLE, WATER = (512, 384), 0, 1
SETS = {"mastr": None, "intcatch": "not water,water"}
SETS |= {f"waters/{name}": "not water,water" for name in ("dasha", "tampere", "usvinland")}
"""Each with its classes, of which the second is water."""


def covered(picture, share):
    rows = np.arange(len(picture))[:, None, None]
    return np.where(rows < len(picture) * (1 - share), picture, RNG.normal(12, 2, picture.shape))


FADES = {
    "night, light": (
        lambda x, light: x * light + 5 + RNG.normal(0, 11 * (1 - light), x.shape),
        (0.7, 0.5, 0.35, 0.25, 0.15, 0.1),
    ),
    "fog, contrast": (
        lambda x, kept: x * kept + 190 * (1 - kept) + RNG.normal(0, 1.5, x.shape),
        (0.7, 0.5, 0.35, 0.25, 0.15, 0.06),
    ),
    "wet, σ": (lambda x, sigma: cv2.GaussianBlur(x, (0, 0), sigma), (1, 2, 3, 4, 7, 14)),
    "covered, share": (covered, (0.2, 0.35, 0.5, 0.66)),
}


def labelled_frames(data, every):
    for folder, classes in SETS.items():
        dataset = open_dataset(data / folder, classes)
        for sample in dataset.splits.get("val", dataset.samples)[::every]:
            read = sample.read(dataset.labels)
            yield (
                cv2.resize(read.picture, SIZE, interpolation=cv2.INTER_AREA),
                cv2.resize(read.mask, SIZE, interpolation=cv2.INTER_NEAREST_EXACT),
            )


def freed(truth, clear, faded):
    """For each piece of obstacle: its area, whether it is real, and whether it became water."""
    count, pieces = cv2.connectedComponents((clear == OBSTACLE).view(np.uint8))
    areas, labelled, wet = (
        np.bincount(pieces.ravel(), where, count)[1:]
        for where in (None, (truth == OBSTACLE).ravel(), (faded == WATER).ravel())
    )
    return np.column_stack([areas, labelled > 0.25 * areas, wet > 0.75 * areas])[
        areas >= LEAST_AREA
    ]


def main(data: Path, model: str | None = None, every: int = 4):
    segment, rows = Segmenter(model), []
    pictures, truths = zip(*labelled_frames(data, every), strict=True)
    masks = [segment(picture).mask for picture in pictures]
    for name, (fade, strengths) in FADES.items():
        for strength in strengths:
            results = [segment(fade(p, strength).clip(0, 255).astype(np.uint8)) for p in pictures]
            frames = zip(truths, masks, (result.mask for result in results), strict=True)
            areas, real, lost = np.vstack([freed(*frame) for frame in frames]).T
            kinds = (real == 1) & (areas < LARGE), (real == 1) & (areas >= LARGE), real == 0
            counts = [f"{lost[which].sum():.0f} of {which.sum()}" for which in kinds]
            unusable = sum(result.status != "ok" for result in results)
            rows.append([f"{name} {strength}", f"{unusable} of {len(results)}", *counts])
    print_table(["", "unusable", "small obstacles made free", "large ones", "false ones"], rows)


if __name__ == "__main__":
    typer.run(main)

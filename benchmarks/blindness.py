"""What becomes of a clear frame's obstacles as the view fades, from clear to blind.

python benchmarks/blindness.py FOLDER... [--model FILE] [--every N]
"""

from pathlib import Path

import cv2
import numpy as np
import typer

from usvs_ext import Segmenter
from usvs_ext.cli.common import print_table
from usvs_ext.media.pictures import read_picture
from usvs_ext.media.sources import find_sources

RNG = np.random.default_rng(0)
LEAST_AREA, LARGE = 30, 400
"""Of an obstacle that counts, and of a large one, in pixels of 512×384."""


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


def freed(clear, faded):
    """For each piece of obstacle, its area, and whether over three quarters of it became water."""
    count, pieces = cv2.connectedComponents((clear == 0).view(np.uint8))
    areas, wet = (np.bincount(pieces.ravel(), w, count)[1:] for w in (None, (faded == 1).ravel()))
    return np.column_stack([areas, wet > 0.75 * areas])[areas >= LEAST_AREA]


def main(folders: list[Path], model: str | None = None, every: int = 4):
    segment, rows = Segmenter(model), []
    paths = [source.path for source in find_sources(folders)[0]][::every]
    pictures = [
        cv2.resize(read_picture(path), (512, 384), None, 0, 0, cv2.INTER_AREA) for path in paths
    ]
    masks = [segment(picture).mask for picture in pictures]
    for name, (fade, strengths) in FADES.items():
        for strength in strengths:
            results = [segment(fade(p, strength).clip(0, 255).astype(np.uint8)) for p in pictures]
            areas, lost = np.vstack(
                [freed(m, r.mask) for m, r in zip(masks, results, strict=True)]
            ).T
            counts = [
                f"{lost[which].sum():.0f} of {which.sum()}"
                for which in (areas < LARGE, areas >= LARGE)
            ]
            unusable = sum(result.status != "ok" for result in results)
            rows.append([f"{name} {strength}", f"{unusable} of {len(results)}", *counts])
    print_table(["", "unusable", "small obstacles made free", "large ones"], rows)


if __name__ == "__main__":
    typer.run(main)

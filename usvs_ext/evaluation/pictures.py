"""Charts of a report."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from usvs_ext.evaluation.scores import Scores

MOST_NUMBERED = 25


def write_confusion(path: Path, scores: Scores) -> None:
    """Each true class's pixels, in percent, by the class that they were given."""
    counts, names = scores.confusion.counts, [c.name[:30] for c in scores.classes]
    shares = 100 * counts / np.maximum(counts.sum(1, keepdims=True), 1)
    side = min(16, 3 + 0.5 * len(names))
    figure = Figure((side + 0.5, side), layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=100)
    axes.set_xticks(range(len(names) + 1), [*names, "unknown"], rotation=60, parse_math=False)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set(xlabel="predicted, % of the row", ylabel="true")
    for (row, column), share in np.ndenumerate(shares if len(names) <= MOST_NUMBERED else []):
        color = "white" if share > 50 else "black"
        axes.text(column, row, f"{share:.1f}", ha="center", va="center", color=color, size=8)
    figure.savefig(path)


def write_curve(path: Path, curve: list[dict[str, Any]]) -> None:
    """Small obstacles found against false blobs, with each point's sensitivity beside it."""
    points = [(row["false_blobs"], row["small_obstacles"]["found"]) for row in curve]
    figure = Figure((6, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot(*zip(*points, strict=True), marker="o")
    for row, point in zip(curve, points, strict=True):
        axes.annotate(f"{row['sensitivity']:+g}", point, (5, -12), textcoords="offset points")
    total = curve[0]["small_obstacles"]["total"]
    axes.set(xlabel="false blobs", ylabel=f"small obstacles found, of {total}")
    axes.grid(alpha=0.3)
    figure.savefig(path)

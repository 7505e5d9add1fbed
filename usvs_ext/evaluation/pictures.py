"""The confusion matrix as a picture."""

from pathlib import Path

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

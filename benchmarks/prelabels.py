"""How good the first labels and their ranking are, with and without the teacher.

python benchmarks/prelabels.py DATA [--every N]
"""

from pathlib import Path

import numpy as np
import typer
from scipy.stats import spearmanr

from usvs_ext import Segmenter
from usvs_ext.cli.common import print_table
from usvs_ext.data.dataset import open_dataset
from usvs_ext.evaluation.boxes import BoxScores
from usvs_ext.preparing.prelabel import first_labels
from usvs_ext.preparing.teacher import Teacher

WATERS = ("waters/dasha", "waters/tampere", "waters/usvinland", "intcatch/val")
WATER = 1


def labelled(folder, every, segmenter, teacher):
    """Each frame's truth, the model's own mask, its first labels and its uncertainty."""
    dataset = open_dataset(folder, "not water,water")
    for sample in dataset.samples[::every]:
        truth = sample.read(dataset.labels)
        result = segmenter(truth.picture)
        if result.status == "ok":
            yield truth, result.mask, *first_labels(result, segmenter.info, teacher)


def on_water(frames):
    counts, ranks = np.zeros(4), []
    for truth, own, labels, uncertainty in frames:
        is_water, is_called = truth.mask == WATER, labels == WATER
        regions = is_called & is_water, is_called | is_water, is_called & ~is_water
        counts += [*(region.sum() for region in regions), is_water.size]
        ranks.append([uncertainty, ((own == WATER) != is_water).mean()])
    return *(100 * counts[::2] / counts[1::2]).tolist(), float(spearmanr(ranks)[0])


def main(data: Path, every: int = 3):
    segmenter = Segmenter()
    for name, teacher in (("the model", None), ("with the teacher", Teacher())):
        rows = [[own, *on_water(labelled(data / own, every, segmenter, teacher))] for own in WATERS]
        print_table([name, "water IoU", "% false water", "rank correlation"], rows)
        buoys = BoxScores(segmenter.info.classes)
        for truth, _, labels, _ in labelled(data / "buoys", 1, segmenter, teacher):
            buoys.add(truth.boxes, labels)
        print(buoys.to_dict())


if __name__ == "__main__":
    typer.run(main)

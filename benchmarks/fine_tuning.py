"""What a default fine-tune gains on its own water, and what it loses elsewhere.

python benchmarks/fine_tuning.py DATA WORK [CASE ...]
"""

import argparse
import re
import shutil
import time
from pathlib import Path

import numpy as np
from PIL import Image

from usvs_ext import Segmenter
from usvs_ext.evaluation.evaluate import evaluate
from usvs_ext.training.loop import train

CLASSES = "not water,water"
CASES = {  # a folder, and the share of its frames to learn from
    "dasha": ("waters/dasha", 2 / 3),
    "tampere": ("waters/tampere", 1 / 2),
    "usvinland": ("waters/usvinland", 1 / 2),
    "buoys": ("buoys", 1 / 2),
    "ten-frames": ("waters/dasha", 1 / 6),
    "wrong-masks": ("waters/dasha", 2 / 3),
}


def in_time(path):
    return [int(part) if part.isdigit() else part for part in re.split(r"(\d+)", path.name)]


def cut(source, share, work):
    """The earlier frames go to ``learn``, and the later to ``held``."""
    pictures = sorted(source.rglob("*.jpg"), key=in_time)
    for i, picture in enumerate(pictures):
        side = work / ("learn" if i < round(share * len(pictures)) else "held")
        for path in source.rglob(f"{picture.stem}.*"):
            (side / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, side / path.relative_to(source))


def spoil_a_tenth(masks):
    for path in sorted(masks.iterdir())[4::10]:
        Image.fromarray(np.flipud(Image.open(path))).save(path)


def scores(model, held, data):
    def of(folder, classes=None):
        return evaluate(folder, Segmenter(model), classes=classes)["scores"]["after_recoloring"]

    own, mastr = of(held, CLASSES), of(data / "mastr")
    if "boxes" in own:
        missed = own["boxes"]["total"] - own["boxes"]["found"]
        there = f"{missed} boxes missed, {own['false_pieces']} false pieces"
    else:
        confusion = np.array(own["confusion"])
        there = f"{100 - 100 * confusion.trace() / confusion.sum():.2f}% of pixels wrong"
    return (
        f"{there}; {of(data / 'buoys')['boxes']['found']} buoys; on MaSTr "
        f"{mastr['small_obstacles']['found']} small obstacles, mIoU {mastr['miou']:.1f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    options = parser.parse_args()
    for case in options.cases:
        (folder, share), work = CASES[case], options.work / case
        cut(options.data / folder, share, work)
        if case == "wrong-masks":
            spoil_a_tenth(work / "learn" / "masks")
        started = time.perf_counter()
        best = train(work / "learn", work / "run", classes=CLASSES)
        print(f"{case}, in {time.perf_counter() - started:.0f} s")
        for name, model in (("before", None), ("after", best)):
            print(f"  {name}: {scores(model, work / 'held', options.data)}", flush=True)


if __name__ == "__main__":
    main()

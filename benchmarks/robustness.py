"""A model's scores on spoiled pictures, and its steadiness from frame to frame.

python benchmarks/robustness.py DATA [--sequence FOLDER] [--model FILE]
"""

from pathlib import Path

import cv2
import numpy as np
import typer

from usvs_ext import Segmenter
from usvs_ext.cli.common import print_table
from usvs_ext.data.dataset import open_dataset
from usvs_ext.evaluation.scores import Scores, Truth
from usvs_ext.media.sources import find_sources


def rolled(picture, mask):
    size = mask.shape[::-1]
    turn = cv2.getRotationMatrix2D((size[0] / 2 - 0.5, size[1] / 2 - 0.5), 15, 1)
    return (
        cv2.warpAffine(picture, turn, size, None, cv2.INTER_LINEAR, cv2.BORDER_REFLECT),
        cv2.warpAffine(mask, turn, size, None, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT, 255),
    )


def pixels(change):
    return lambda picture, mask: (np.rint(change(picture)).clip(0, 255).astype(np.uint8), mask)


RNG = np.random.default_rng(0)
SPOILED = {
    "as it is": pixels(lambda x: x),
    "darkened to 0.4": pixels(lambda x: x * 0.4),
    "hazed, 40% of grey 200": pixels(lambda x: x * 0.6 + 80),
    "blurred, σ 1.2 px": pixels(lambda x: cv2.GaussianBlur(x, (0, 0), 1.2)),
    "noise, σ 8": pixels(lambda x: x + RNG.normal(0, 8, x.shape)),
    "JPEG 30": pixels(
        lambda x: cv2.imdecode(
            cv2.imencode(".jpg", x[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 30])[1], 1
        )[..., ::-1]
    ),
    "rolled 15°": rolled,
    "grey": pixels(lambda x: cv2.merge([cv2.cvtColor(x, cv2.COLOR_RGB2GRAY)] * 3)),
}


def flicker(segment, folder):
    """For each inner frame, the share of pixels that differ from both neighbours, which agree."""
    masks = np.stack([segment(source.path).mask for source in find_sources([folder])[0]])
    return ((masks[:-2] == masks[2:]) & (masks[1:-1] != masks[2:])).mean((1, 2))


def main(data: Path, sequence: Path | None = None, model: str | None = None):
    segment, dataset = Segmenter(model), open_dataset(data)
    frames = [sample.read(dataset.labels) for sample in dataset.train_and_val()[1]]
    rows = []
    for name, spoil in SPOILED.items():
        total = Scores(dataset.labels.classes)
        for frame in frames:
            picture, truth = spoil(frame.picture, frame.mask)
            total.add(Truth(truth, total.classes), segment(picture).mask)
        own = total.to_dict()
        found = "{found} of {total}".format(**own["small_obstacles"])
        rows.append(
            [
                name,
                own["miou"],
                own["miou"] - (rows[0][1] if rows else own["miou"]),
                found,
                own["false_blobs"],
            ]
        )
    print_table(["", "mIoU", "change", "small obstacles", "false blobs"], rows)
    if sequence:
        shares = flicker(segment, sequence)
        print(f"Flicker: {shares.mean():.2%} of a frame on average, {shares.max():.2%} at most")


if __name__ == "__main__":
    typer.run(main)

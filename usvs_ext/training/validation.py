"""Scoring the network between epochs."""

import statistics
from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from usvs_ext.core.model_info import ModelInfo
from usvs_ext.data.labels import Labels
from usvs_ext.data.samples import Sample
from usvs_ext.evaluation.boxes import BoxScores, coverage
from usvs_ext.evaluation.confusion import Confusion
from usvs_ext.evaluation.matching import match_classes
from usvs_ext.inference import stages
from usvs_ext.media.masks import with_role
from usvs_ext.media.pictures import UInt8Array
from usvs_ext.media.sheets import thumbnail, tint
from usvs_ext.models import Network, fold_for_inference
from usvs_ext.models.inputs import Preparation

SHOWN = 6

Row = dict[str, float]


def logits_by(model: Network, info: ModelInfo) -> Callable[[UInt8Array], NDArray[np.float32]]:
    """From a picture to its logits at the network's stride."""
    device = next(model.parameters()).device
    folded, prepare = fold_for_inference(model), Preparation(info).to(device)

    @torch.no_grad()
    def logits_of(picture: UInt8Array) -> NDArray[np.float32]:
        return folded.scores(prepare(torch.from_numpy(picture).to(device)))[0].cpu().numpy()

    return logits_of


def masks_by(
    model: Network, info: ModelInfo, coarse: bool = False
) -> Callable[[UInt8Array], UInt8Array]:
    """From a picture to its mask before recolouring: if ``coarse``, at half the input's size."""
    logits_of = logits_by(model, info)
    small = np.empty((info.size[0] // 2, info.size[1] // 2, 0), np.uint8)
    return lambda picture: stages.decide(
        logits_of(picture), small if coarse else picture, None, info
    )


def validate(
    model: Network, info: ModelInfo, samples: Sequence[Sample], labels: Labels
) -> tuple[Row, list[tuple[str, Image.Image]]]:
    """The scores in the set's own terms, at its masks' size, and a few frames to look at.

    ``stray_water`` is the percentage of a frame that is called water and is not labelled so.
    """
    mask_of, cells = masks_by(model, info), []
    covered: list[float] = []
    stray_water: list[float] = []
    matching = match_classes(labels.classes, info.classes)
    confusion, boxes = Confusion(len(matching.classes)), BoxScores(info.classes)
    for i, sample in enumerate(samples):
        truth = sample.read(labels)
        mask = mask_of(truth.picture)
        if truth.boxes is None:
            confusion.add(matching.truth(truth.mask), matching.prediction(mask))
            is_labelled_water = with_role(truth.mask, labels.classes, "water")
            stray_water.append((with_role(mask, info.classes, "water") > is_labelled_water).mean())
        else:
            boxes.add(truth.boxes, mask)
            covered += coverage(truth.boxes, with_role(mask, info.classes, "obstacle")).tolist()
        if i % -(-len(samples) // SHOWN) == 0:
            cells.append((sample.name, thumbnail(truth.tinted(labels.classes))))
            cells.append(("predicted", thumbnail(tint(truth.picture, mask, info.classes))))
    if labels.of_objects:
        return {
            "box_coverage": 100 * statistics.fmean(covered or [0]),
            "boxes_found": 100 * boxes.counts["found"] / max(1, len(covered)),
            "false_pieces": boxes.counts["false"],
        }, cells
    ious = zip(matching.classes, confusion.iou().tolist(), strict=True)
    scores = {"miou": confusion.miou()} | {f"iou {c.name}": iou for c, iou in ious}
    return scores | {"stray_water": 100 * statistics.fmean(stray_water)}, cells


def headline(row: Row) -> tuple[str, float]:
    """What a run is judged by, and its value. Of a few boxes, the number found says too little."""
    return ("mIoU", row["miou"]) if "miou" in row else ("box coverage", row["box_coverage"])

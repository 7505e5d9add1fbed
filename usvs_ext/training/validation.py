"""Scoring the network between epochs."""

from collections.abc import Sequence

import torch
from PIL import Image

from usvs_ext.core.model_info import ModelInfo
from usvs_ext.data.labels import Labels
from usvs_ext.data.samples import Sample
from usvs_ext.evaluation.confusion import Confusion
from usvs_ext.inference import stages
from usvs_ext.media.sheets import thumbnail, tint
from usvs_ext.models import Network, fold_for_inference
from usvs_ext.models.inputs import Preparation

SHOWN = 6


@torch.no_grad()
def validate(
    model: Network, info: ModelInfo, samples: Sequence[Sample], labels: Labels
) -> tuple[Confusion, list[tuple[str, Image.Image]]]:
    """The counts at the masks' own size, before recolouring, and a few frames to look at."""
    device = next(model.parameters()).device
    model, prepare = fold_for_inference(model), Preparation(info).to(device)
    confusion, cells = Confusion(len(info.classes)), []
    for i, sample in enumerate(samples):
        truth = sample.read(labels)
        scores = model.scores(prepare(torch.from_numpy(truth.picture).to(device)))
        mask = stages.decide(scores[0].cpu().numpy(), truth.picture, None, info)
        confusion.add(truth.mask, mask)
        if i % -(-len(samples) // SHOWN) == 0:
            for caption, ids in ((sample.name, truth.mask), ("predicted", mask)):
                cells.append((caption, thumbnail(tint(truth.picture, ids, info.classes))))
    return confusion, cells

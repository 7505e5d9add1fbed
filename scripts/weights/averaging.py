"""The mean of several models' weights, which errs less on unseen water than the last alone."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from usvs_ext.data.dataset import open_dataset
from usvs_ext.models import Network, load_model, read_model_info
from usvs_ext.training.batches import Pictures, load_epoch
from usvs_ext.training.checkpoint import Run
from usvs_ext.training.process_group import ProcessGroup
from usvs_ext.training.recipe import named_recipe

BATCHES = 20
"""Over which BatchNorm's statistics are taken afresh, as a mean of them fits no network."""


def mean_of(files: Sequence[Path], pictures: Path) -> Network:
    models = [load_model(file) for file in files]
    states = [own.state_dict() for own in models]
    model, info = models[0], read_model_info(files[0])
    model.load_state_dict({key: sum(s[key] for s in states) / len(states) for key in states[0]})

    dataset = open_dataset(pictures)
    run = Run(named_recipe("any-water", size=info.size, epochs=1), info)
    samples, group = dataset.train_and_val()[0], ProcessGroup(torch.device("cpu"))
    batches = load_epoch(Pictures(samples, dataset.labels), np.ones(len(samples)), run, 0, group)
    mean, std = torch.tensor([info.mean, info.std])
    inputs = (((batch[0] - mean) / std).permute(0, 3, 1, 2) for batch in islice(batches, BATCHES))
    torch.optim.swa_utils.update_bn(inputs, model)
    return model

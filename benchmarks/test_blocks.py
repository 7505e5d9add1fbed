"""The blocks and a training step against their plain-torch forms, eager and compiled."""

import copy
from functools import partial

import plain
import pytest
import torch
import torch.nn.functional as F

from usvs_ext import nn
from usvs_ext.models import create_model

LAYOUTS = {"nchw": torch.contiguous_format, "cl": torch.channels_last}
BLOCKS = {  # constructor arguments, shapes for inference and training, and the goal on a CPU
    "MECS": ((128,), (1, 128, 24, 32), (16, 128, 32, 32), 3),
    "GCSA": ((320,), (1, 320, 24, 32), (16, 320, 32, 32), 2),
    "TripletAttention": ((), (1, 48, 96, 128), (16, 48, 128, 128), 2),
    "CoordAttention": ((320,), (1, 320, 24, 32), (16, 320, 32, 32), 2),
}
each_mode = pytest.mark.parametrize("mode", ["inference", "training"])
each_layout = pytest.mark.parametrize("layout", LAYOUTS)


def peers_of(model, call):
    """``call(model, layout)`` for both layouts, eager and compiled."""
    peers = {}
    for kind, wrap in {"eager": lambda m: m, "compile": torch.compile}.items():
        for name, layout in LAYOUTS.items():
            peers[f"{kind} {name}"] = call(
                wrap(copy.deepcopy(model).to(memory_format=layout)), layout
            )
    return peers


def run(race, device, name, mode, layout):
    arguments, *shapes, goal = BLOCKS[name]
    training = mode == "training"
    ours, theirs = (getattr(m, name)(*arguments).to(device).train(training) for m in (nn, plain))
    theirs.load_state_dict(ours.state_dict())
    source = torch.randn(shapes[training], device=device)

    def call(block, layout):
        x = source.clone(memory_format=layout).requires_grad_(training)
        if not training:
            return torch.no_grad()(lambda: block(x))
        error = torch.randn_like(x)
        return lambda: torch.autograd.grad(block(x), [x, *block.parameters()], error)

    peers = peers_of(theirs, call)
    if device == "cuda":
        graphed = copy.deepcopy(theirs).to(memory_format=LAYOUTS["cl"])
        peers["compile with graphs"] = call(
            torch.compile(graphed, mode="reduce-overhead"), LAYOUTS["cl"]
        )
        goal = {"eager nchw": 2, "eager cl": 2} if name in ("MECS", "GCSA") else 0.9
    ours.to(memory_format=LAYOUTS[layout])
    race(call(ours, LAYOUTS[layout]), peers, goal, memory=training, replay=True)


@each_layout
@each_mode
def test_mecs(race, device, mode, layout):
    run(race, device, "MECS", mode, layout)


@each_layout
@each_mode
def test_gcsa(race, device, mode, layout):
    run(race, device, "GCSA", mode, layout)


@each_layout
@each_mode
def test_triplet_attention(race, device, mode, layout):
    run(race, device, "TripletAttention", mode, layout)


@each_layout
@each_mode
def test_coordinate_attention(race, device, mode, layout):
    run(race, device, "CoordAttention", mode, layout)


def step_of(device, model, layout):
    """One step at batch 8 and 256×256."""
    images = torch.randn(8, 3, 256, 256, device=device).contiguous(memory_format=layout)
    labels = torch.randint(3, (8, 256, 256), device=device)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)

    def step():
        F.cross_entropy(model(images), labels).backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def test_training_step(race, device):
    ours, call = create_model().to(device), partial(step_of, device)
    peers = peers_of(plain.copy_weights(plain.USVSNet().to(device), ours), call)
    del peers["compile nchw"]  # inductor turns it to channels-last itself
    race(call(ours, LAYOUTS["nchw"]), peers, {"eager nchw": 2}, memory=True)


def test_step_against_deeplab(race, device):
    smp = pytest.importorskip("segmentation_models_pytorch")
    theirs = smp.DeepLabV3Plus("mobilenet_v2", encoder_weights=None, classes=3)
    peer = step_of(device, theirs.to(device, memory_format=LAYOUTS["cl"]), LAYOUTS["cl"])
    race(
        step_of(device, create_model().to(device), LAYOUTS["nchw"]), {"SMP DeepLabV3+ cl": peer}, 2
    )

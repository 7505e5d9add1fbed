"""The ops on shapes that they were not tuned to, through both of their faces."""

import copy

import cv2
import plain
import pytest
import skimage
import torch
import torch.nn.functional as F
from test_slic_speed import as_batch, fast_slic

from usvs_ext import nn, ops

pytestmark = pytest.mark.usefixtures("on_cpu")
FACES = {"ops": ops, "torch.ops": torch.ops.usvs}
LAYOUTS = {"nchw": torch.contiguous_format, "cl": torch.channels_last}
MAPS = [(1, 12, 7, 9), (1, 20, 135, 241), (64, 36, 13, 17), (1, 4, 2160, 3840)]
each_face = pytest.mark.parametrize("face", FACES)
each_layout = pytest.mark.parametrize("layout", LAYOUTS)


def named(shape):
    return "x".join(map(str, shape))


@each_face
@each_layout
@pytest.mark.parametrize("shape", MAPS, ids=named)
def test_odd_pooling(race, shape, layout, face):
    x = torch.randn(shape).contiguous(memory_format=LAYOUTS[layout])
    race(lambda: FACES[face].mean_max_median_pool(x), {"eager": lambda: plain.pool(x)}, 2)


@each_face
@each_layout
@pytest.mark.parametrize("shape", MAPS, ids=named)
def test_odd_shuffle_gate(race, shape, layout, face):
    x, logits = (torch.randn(shape).contiguous(memory_format=LAYOUTS[layout]) for _ in "ab")
    peer = {"eager": lambda: F.channel_shuffle(x * logits.sigmoid(), 4)}
    race(lambda: FACES[face].shuffle_gate(x, logits, 4), peer, 1)


@pytest.mark.parametrize("mode", ["inference", "training"])
@pytest.mark.parametrize("shape", [(1, 36, 7, 9), (1, 20, 135, 241), (64, 36, 13, 17)], ids=named)
@pytest.mark.parametrize("name", ["MECS", "GCSA", "TripletAttention", "CoordAttention"])
def test_odd_blocks(race, name, shape, mode):
    arguments, training = shape[1:2] * (name != "TripletAttention"), mode == "training"
    ours, theirs = (getattr(module, name)(*arguments).train(training) for module in (nn, plain))

    def call(block, layout):
        x = torch.randn(shape).contiguous(memory_format=layout).requires_grad_(training)
        block, error = copy.deepcopy(block).to(memory_format=layout), torch.randn_like(x)
        if not training:
            return torch.no_grad()(lambda: block(x))
        return lambda: torch.autograd.grad(block(x), [x, *block.parameters()], error)

    peers = {f"eager {key}": call(theirs, layout) for key, layout in LAYOUTS.items()}
    race(call(ours, LAYOUTS["nchw"]), peers, 2)


@pytest.mark.parametrize(
    ("batch", "height", "width", "count"),
    [(1, 61, 83, 50), (64, 97, 131, 150), (1, 719, 1277, 20000), (1, 2160, 3840, 2000)],
)
def test_odd_slic(race, batch, height, width, count):
    picture = cv2.resize(skimage.data.coffee(), (width, height), interpolation=cv2.INTER_CUBIC)
    images = as_batch(picture).repeat(batch, 1, 1, 1)
    peer = {"fast-slic": lambda: [fast_slic(picture, count) for _ in range(batch)]}
    race(lambda: torch.ops.usvs.slic(images, count), peer, 2)


@pytest.mark.parametrize(
    ("batch", "classes", "height", "width"),
    [(1, 3, 61, 83), (64, 21, 97, 131), (1, 21, 1080, 1920), (1, 3, 2160, 3840)],
)
def test_odd_recolouring(race, batch, classes, height, width):
    """The peer only resizes and takes the highest class."""
    scores = F.interpolate(
        4 * torch.randn(batch, classes, 6, 8), (min(height // 4, 96), min(width // 4, 128))
    )
    labels = ops.slic(torch.zeros(batch, 1, height, width, dtype=torch.uint8), 200)
    peer = {"eager": lambda: F.interpolate(scores, (height, width), mode="bilinear").max(1)}
    race(lambda: torch.ops.usvs.recolor(scores, labels), peer, 2)

"""Recolouring on every back end gives its twin's mask exactly, and `safe` keeps every obstacle."""

import pytest
import torch
import torch.nn.functional as F
from cases import LAYOUTS
from hypothesis import given, settings
from hypothesis import strategies as st

from usvs_ext import ops, reference

MODES = ["off", "safe", "majority"]
SIDES = st.tuples(st.integers(1, 40), st.integers(1, 150))


def squares(n, height, width, side=5):
    y, x = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
    return (y // side * -(-width // side) + x // side).int().expand(n, -1, -1)


def recolor(device, scores, labels, *args, **options):
    return ops.recolor(scores.to(device), labels.to(device), *args, **options).cpu()


@pytest.mark.parametrize("mode", MODES)
@settings(max_examples=12)
@given(SIDES, SIDES, st.sampled_from([1, 2, 3, 21]), st.sampled_from(list(LAYOUTS)))
def test_mask_equals_the_twins(device, mode, cells, pixels, classes, layout):
    torch.manual_seed(0)
    scores, labels = LAYOUTS[layout](torch.randn(2, classes, *cells)), squares(2, *pixels) - 1
    assert torch.equal(
        recolor(device, scores, labels, mode), reference.recolor(scores, labels, mode)
    )


def test_many_classes_with_their_own_settings(device):
    scores, labels = torch.randn(1, 255, 6, 7), squares(1, 30, 70, 9).long()
    options = {"strength": (torch.rand(255) * 9).tolist(), "protect": [3, 200, 254]}
    found = recolor(device, scores, labels, **options)
    assert torch.equal(found, reference.recolor(scores, labels, **options))
    assert found.max() > 200


def test_scores_that_are_not_finite(device):
    scores, labels = torch.randn(1, 3, 8, 8), squares(1, 16, 16)
    scores[0, :, 0, :3] = torch.diag(torch.tensor([torch.nan, torch.inf, -torch.inf]))
    assert torch.equal(recolor(device, scores, labels), reference.recolor(scores, labels))


def test_own_class_is_the_argmax_of_torchs_resize(device):
    scores = torch.randn(1, 4, 24, 32) * 3
    wide = F.interpolate(scores, (97, 128), mode="bilinear")
    first, second = wide.topk(2, dim=1).values.unbind(1)
    differs = ops.resize_argmax(scores.to(device), (97, 128)).cpu() != wide.argmax(1)
    assert differs.float().mean() < 0.005
    assert not differs[first - second > 0.1].any()


def test_worked_example(device):
    # One superpixel: a faint obstacle, a faint sky, a sure sky and five of water.
    obstacle, faint, sure, water = [0.1, 0, -9], [-9, 0, 0.1], [-9, 0, 5], [-9, 5, 0]
    scores = torch.tensor([obstacle, faint, sure, *[water] * 5]).T.reshape(1, 3, 1, 8)
    labels = torch.zeros(1, 1, 8, dtype=torch.int32)
    masks = {mode: recolor(device, scores, labels, mode).flatten().tolist() for mode in MODES}
    assert masks["off"] == [0, 2, 2, 1, 1, 1, 1, 1]
    assert masks["safe"] == [0, 1, 2, 1, 1, 1, 1, 1]
    assert masks["majority"] == [1] * 8


@settings(max_examples=10)
@given(st.integers(0, 1000), st.floats(0, 64), st.integers(2, 30))
def test_safe_never_removes_an_obstacle(device, seed, strength, side):
    torch.manual_seed(seed)
    scores = torch.randn(1, 3, 12, 16) + torch.tensor([0, 2.0, 0])[:, None, None]
    labels = squares(1, 48, 64, side)
    own, safe = (recolor(device, scores, labels, mode, strength) for mode in ("off", "safe"))
    assert (safe[own == 0] == 0).all()


SCORES, LABELS = torch.zeros(1, 3, 4, 4), torch.zeros(1, 8, 8, dtype=torch.int32)


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ((SCORES.byte(), LABELS), TypeError, "logits, not a mask"),
        ((SCORES, LABELS.float()), TypeError, "int32 or int64"),
        ((SCORES, LABELS[0]), ValueError, r"\(N, H, W\)"),
        ((SCORES, LABELS, "vote"), ValueError, "off, safe, majority"),
        ((SCORES, LABELS, "safe", [1, 2]), ValueError, "strength"),
        ((SCORES, LABELS, "safe", 1, [3]), ValueError, "protect"),
        ((SCORES, LABELS + 10**9), ValueError, "pixel count"),
        ((torch.zeros(1, 256, 2, 2), LABELS), ValueError, "255 classes"),
    ],
)
def test_bad_input_is_named(arguments, error, words):
    with pytest.raises(error, match=words):
        ops.recolor(*arguments)

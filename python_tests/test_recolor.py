"""Recolouring on every back end gives its reference's mask, and `safe` keeps every obstacle."""

import pytest
import torch
import torch.nn.functional as F

from usvs_ext import ops, reference
from usvs_ext.native.recolor_plan import plan_recoloring
from usvs_ext.ops.launch import launch

MODES = ["off", "safe", "majority"]


def squares(n, height, width, side=5):
    y, x = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
    return (y // side * -(-width // side) + x // side).int().expand(n, -1, -1)


def recolor(device, scores, labels, *args, **options):
    return ops.recolor(scores.to(device), labels.to(device), *args, **options).cpu()


def test_many_classes_with_their_own_settings(device):
    scores, labels = torch.randn(1, 255, 6, 7), squares(1, 30, 70, 9).long()
    options = {"strength": (torch.rand(255) * 9).tolist(), "protect": [3, 200, 254]}
    found = recolor(device, scores, labels, **options)
    assert torch.equal(found, reference.recolor(scores, labels, **options))
    assert found.max() > 200


@pytest.mark.parametrize("mode", ["safe", "majority"])
@pytest.mark.parametrize(("step", "size"), [(1, (9, 35)), (2, (17, 70)), (3, (28, 106))])
def test_a_bias_and_labels_for_squares_of_pixels(device, mode, step, size):
    scores, bias = torch.randn(2, 3, 6, 7), [0, -0.7, 0.2]
    labels = torch.randint(40, (2, 9, 35), dtype=torch.int32)
    rows, columns = ((torch.arange(size[i]) // step).clamp(max=(8, 34)[i]) for i in (0, 1))
    leaning = scores + torch.tensor(bias)[:, None, None]
    expected = reference.recolor(leaning, labels[:, rows][..., columns], mode, 2.0)
    mask = torch.empty(2, 1, *size, dtype=torch.uint8, device=device)
    plan = plan_recoloring(3, mode, [2.0], [0], 40, step, bias)
    launch("recolor", scores.to(device), labels[:, None].to(device), plan, mask)
    assert torch.equal(mask[:, 0].cpu(), expected)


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

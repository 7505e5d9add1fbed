"""Making a compact model of a full one, and calibrating a model's recolouring."""

import numpy as np
import pytest
import torch
from drawn import scene, write_set

from usvs_ext import Segmenter
from usvs_ext.evaluation.evaluate import evaluate
from usvs_ext.models import create_model, load_model, read_model_info
from usvs_ext.models.inputs import Preparation
from usvs_ext.training.calibration import best_of
from usvs_ext.training.losses import distillation_loss
from usvs_ext.training.pruning import choose_channels, prune_into


def test_a_copy_of_a_kept_channel_is_passed_over():
    x = torch.randn(500, 4, dtype=torch.float64) * torch.tensor([5, 1, 2, 0.1])
    x[:, 1] = x[:, 0] + 0.01 * x[:, 1]
    assert choose_channels(x.T.cov(), torch.ones(1, 4).double(), 2) in ([0, 2], [1, 2])


@torch.no_grad()
def test_a_pruned_encoder_still_gives_the_full_ones_maps():
    full, compact = load_model("full"), create_model("usvs-net-compact").eval()
    prepare = Preparation(read_model_info())
    *seen, unseen = (prepare(torch.from_numpy(scene(i, (96, 128)).picture)) for i in range(4))
    prune_into(compact, full, seen)
    full.encoder.blocks[-1] = torch.nn.Identity()
    for a, b in zip(full.encoder(unseen), compact.encoder(unseen)[::2], strict=True):
        assert np.corrcoef(a.flatten(), b.flatten())[0, 1] > 0.7


def test_distillation_worked_example():
    even, teacher = torch.zeros(1, 2, 4, 4), torch.zeros(1, 2, 4, 4)
    teacher[:, 0] = 2 * np.log(3)  # three to one, once softened
    expected = 2 * (0.75 * np.log(1.5) + 0.25 * np.log(0.5))
    assert distillation_loss(even, teacher).item() == pytest.approx(expected, 1e-5)


def test_the_compact_recipe_learns_and_its_recolouring_does_no_harm(tmp_path, usvs):
    data, options = write_set(tmp_path / "data"), ["--size", "64x96", "--batch-size", 2]
    run = ["train", data, "--out", tmp_path / "run", "--recipe", "compact", "--epochs", 10]
    assert usvs(*run, *options, "--augmentation", "mild")[0] == 0
    segment = Segmenter(tmp_path / "run" / "best.safetensors")
    before, after = evaluate(data, segment)["scores"].values()
    assert segment.info.architecture == "usvs-net-compact"
    assert after["miou"] >= before["miou"] > 60
    assert (segment.info.refine == "off") == (after == before)


def scores(boundary, miou=90, found=5, blobs=3):
    small = {"small_obstacles": {"found": found}, "false_blobs": blobs}
    return {"boundary_f": boundary, "miou": miou} | small


@pytest.mark.parametrize(
    ("others", "best"),
    [
        ([scores(81), scores(82)], 2),
        ([scores(80.01), scores(70)], 0),
        ([scores(99, miou=89.9), scores(99, found=4), scores(99, blobs=4)], 0),
    ],
)
def test_recolouring_must_earn_its_place(others, best):
    assert best_of([scores(80), *others]) == best

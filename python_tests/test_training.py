"""Training, on a few drawn scenes."""

import csv
import math

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from usvs_ext import InputError, Segmenter
from usvs_ext.data.scenes import draw_scene
from usvs_ext.evaluation import Confusion
from usvs_ext.training.augment import change_view
from usvs_ext.training.loop import train
from usvs_ext.training.losses import segmentation_loss
from usvs_ext.training.recipe import Recipe


@pytest.fixture
def data(tmp_path):
    for split, seeds in (("train", range(8)), ("val", range(8, 10))):
        for kind in ("images", "masks"):
            (tmp_path / "data" / split / kind).mkdir(parents=True)
        for seed in seeds:
            scene = draw_scene(seed, (64, 96))
            scene.mask[:2] = 4  # MaSTr's "uncertain"
            Image.fromarray(scene.picture).save(
                tmp_path / "data" / split / "images" / f"{seed}.png"
            )
            Image.fromarray(scene.mask).save(tmp_path / "data" / split / "masks" / f"{seed}m.png")
    return tmp_path / "data"


def recipe(epochs):
    return Recipe(epochs, batch_size=2, learning_rate=5e-3, size=(64, 96), pretrained=False)


def test_it_learns_and_the_result_predicts(data, tmp_path):
    best = train(data, tmp_path / "run", recipe(14), device="cpu")
    rows = list(csv.DictReader((tmp_path / "run" / "metrics.csv").read_text().splitlines()))
    assert float(rows[-1]["loss"]) < 0.7 * float(rows[0]["loss"])
    scene = draw_scene(20, (64, 96))
    assert (Segmenter(best)(scene.picture).mask == scene.mask).mean() > 0.8


def test_a_resumed_run_ends_as_an_unbroken_one(data, tmp_path):
    def stop(done, note):
        if note.startswith("epoch 3"):
            raise KeyboardInterrupt

    train(data, tmp_path / "whole", recipe(3), device="cpu")
    with pytest.raises(KeyboardInterrupt):
        train(data, tmp_path / "broken", recipe(3), device="cpu", on_step=stop)
    with pytest.raises(InputError, match="own settings"):
        train(data, tmp_path / "broken", recipe(4), device="cpu", resume=True)
    train(data, tmp_path / "broken", recipe(3), device="cpu", resume=True)
    whole, broken = (load_file(tmp_path / run / "last.safetensors") for run in ("whole", "broken"))
    assert all(torch.equal(whole[key], broken[key]) for key in whole)


def test_bad_samples_are_all_listed_before_training(data, tmp_path):
    masks = data / "train" / "masks"
    (masks / "0m.png").unlink()
    Image.new("L", (5, 5)).save(masks / "1m.png")
    Image.new("L", (96, 64), 7).save(masks / "2m.png")
    with pytest.raises(InputError, match=r"(?s)0m\.png.*1m\.png: its size.*2m\.png: values \[7\]"):
        train(data, tmp_path / "run", recipe(1))
    assert not (tmp_path / "run").exists()


def test_loss_worked_example():
    # Even odds on two classes: cross-entropy is ln 2, and Dice of the one present class is 2/3.
    labels = torch.tensor([[[0, 0, 255]]])
    loss = segmentation_loss(torch.zeros(1, 2, 1, 3), labels, torch.ones(1, 1, 3))
    assert loss.item() == pytest.approx(math.log(2) + 1 / 3)
    assert segmentation_loss(torch.randn(1, 2, 1, 3), labels * 0 + 255, torch.ones(1, 1, 3)) == 0


def test_iou_worked_example():
    confusion = Confusion(3)
    confusion.add(
        np.array([0, 0, 1, 1, 1, 255], np.uint8), np.array([0, 1, 1, 1, 255, 2], np.uint8)
    )
    np.testing.assert_allclose(confusion.iou(), [50, 50, np.nan])
    assert confusion.miou() == 50


@pytest.mark.parametrize("seed", range(6))
def test_augmentation_moves_picture_and_mask_together(seed):
    mask = draw_scene(seed).mask
    picture = np.repeat(100 * mask[..., None], 3, 2)
    moved, labels = change_view(picture, mask, (150, 180), np.random.default_rng(seed))
    assert (np.rint(moved[..., 0] / 100) == labels)[labels != 255].mean() > 0.99

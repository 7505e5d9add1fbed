"""Training, on a few drawn scenes and on the public sets."""

import csv
import errno
import math
import os
import re
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from drawn import scene, write_pairs, write_set
from PIL import Image
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from usvs_ext import InputError, Segmenter
from usvs_ext.core.model_info import BUNDLED_MODEL
from usvs_ext.evaluation.evaluate import evaluate
from usvs_ext.models import load_model, read_model_info
from usvs_ext.training.checkpoint import read_run
from usvs_ext.training.loop import best_row, train
from usvs_ext.training.losses import segmentation_loss
from usvs_ext.training.recipe import CHOICES, RECIPES, Recipe
from usvs_ext.training.start import settle

QUICK = Recipe(epochs=1, batch_size=4, size=(64, 96))
QUICK_OPTIONS = ["--batch-size", "4", "--size", "64x96", "--device", "cpu"]


@pytest.fixture
def data(tmp_path):
    return write_set(tmp_path / "data")


def history(run):
    return [
        {k: float(v) for k, v in row.items()}
        for row in csv.DictReader((run / "metrics.csv").read_text().splitlines())
    ]


def same_weights(first, second):
    a, b = (load_file(run / "last.safetensors") for run in (first, second))
    return all(torch.equal(a[key], b[key]) for key in a)


def test_it_learns_from_nothing_and_leaves_its_record(data, tmp_path, real_device):
    recipe = replace(QUICK, init="random", epochs=8, batch_size=2, learning_rate=5e-3, grow=0)
    best = train(data, tmp_path / "run", recipe, device=real_device.type)
    rows = history(tmp_path / "run")
    assert rows[-1]["loss"] < 0.7 * rows[0]["loss"]
    assert (Segmenter(best)(scene(20).picture).mask == scene(20).mask).mean() > 0.8
    board = EventAccumulator(str(tmp_path / "run" / "tensorboard")).Reload()
    assert [event.value for event in board.Scalars("miou")] == pytest.approx(
        [r["miou"] for r in rows]
    )
    assert all(
        Image.open(tmp_path / "run" / name).width > 500 for name in ("curves.png", "samples.png")
    )


def test_unguarded_tuning_to_other_classes_starts_from_the_nearest_ones(tmp_path):
    write_pairs(tmp_path / "set", range(4), change=lambda mask: (mask != 1).view(np.uint8))
    recipe = replace(QUICK, learning_rate=1e-9, guarded=False)
    best = train(tmp_path / "set", tmp_path / "run", recipe, classes="lake,shore")
    assert [(c.name, c.role) for c in read_model_info(best).classes] == [
        ("lake", "water"),
        ("shore", "obstacle"),
    ]
    torch.testing.assert_close(
        load_model(best).classifier.weight, load_model().classifier.weight[[1, 0]]
    )
    # With no split of its own, the set is scored only on what training held out.
    assert evaluate(tmp_path / "set", Segmenter(best), classes="lake,shore")["frames"] == 1
    assert evaluate(tmp_path / "set", classes="lake,shore")["frames"] == 4


@pytest.mark.parametrize(
    "changes",
    [
        {"batch_size": 1, "size": (32, 32)},
        {"batch_size": 7, "precision": "bf16"},
        {"architecture": "fcn", "encoder": "resnet18", "init": "random"},
        {"blocks": {"gcsa": "cbam", "triplet": "off"}, "init": "random"},
        vars(RECIPES["usvs-net-paper"]) | {"init": "random", "size": (48, 48), "epochs": 1},
        vars(RECIPES["slic-paper"])
        | {"init": "random", "size": (48, 48), "epochs": 1, "encoder": "mobilenetv2"},
    ],
    ids=["batch of 1", "last batch of 1", "fcn", "ablation", "usvs-net paper", "slic paper"],
)
def test_other_settings_train_and_predict(data, tmp_path, changes):
    best = train(data, tmp_path / "run", replace(QUICK, **changes))
    assert math.isfinite(history(tmp_path / "run")[0]["loss"])
    assert Segmenter(best)(scene(0).picture).status == "ok"


def test_open_settings_follow_the_data_and_the_network():
    sizes = [(1080, 1920)] * 400
    assert (settle(Recipe(), sizes).init, settle(Recipe(), sizes).size) == ("bundled", (384, 512))
    other = settle(Recipe(blocks={"mecs": "se"}), sizes)
    assert (other.init, other.size) == ("imagenet", (336, 592))
    assert settle(Recipe(architecture="usvs-net"), sizes).init == "full"
    with pytest.raises(InputError, match="another network"):
        settle(Recipe(init="bundled", architecture="fcn"), sizes)


def test_a_killed_run_resumes_to_the_same_weights(data, tmp_path, usvs):
    options = [*QUICK_OPTIONS, "--epochs", "3"]
    assert usvs("train", data, "--out", tmp_path / "whole", *options)[0] == 0
    command = [
        sys.executable,
        "-m",
        "usvs_ext",
        "train",
        data,
        "--out",
        tmp_path / "killed",
        *options,
    ]
    with subprocess.Popen(command) as process:
        while not (tmp_path / "killed" / "curves.png").exists() and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    assert len(history(tmp_path / "killed")) < 3
    resume = "train", data, "--out", tmp_path / "killed", "--resume", "--device", "cpu"
    assert "epochs 3" in usvs(*resume, "--epochs", "4")[2]
    assert usvs(*resume)[0] == 0
    assert same_weights(tmp_path / "whole", tmp_path / "killed")


def test_a_full_disk_leaves_the_last_checkpoint(data, tmp_path, monkeypatch):
    def fill_up(path, content):
        with path.open("wb") as file:
            file.write(content[:100])
        raise OSError(errno.ENOSPC, "No space left on device")

    def on_step(done, note):
        if note.startswith("epoch 2"):
            monkeypatch.setattr(Path, "write_bytes", fill_up)

    recipe = replace(QUICK, epochs=2)
    with pytest.raises(OSError, match="No space"):
        train(data, tmp_path / "full", recipe, device="cpu", on_step=on_step)
    monkeypatch.undo()
    train(data, tmp_path / "full", device="cpu", resume=True)
    train(data, tmp_path / "whole", recipe, device="cpu")
    assert same_weights(tmp_path / "whole", tmp_path / "full")


def test_two_processes_learn_as_one_does(data, tmp_path, usvs):
    recipe = [
        "--recipe",
        "usvs-net-paper",
        "--init",
        "bundled",
        "--loss",
        "ce",
        "--epochs",
        "3",
        "--batch-size",
        "8",
    ]
    options = ["train", data, *QUICK_OPTIONS, *recipe, "--out"]
    assert usvs(*options, tmp_path / "one")[0] == 0
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    launcher += [
        "--rdzv-backend",
        "c10d",
        "--rdzv-endpoint",
        "127.0.0.1:0",
        "--local-addr",
        "127.0.0.1",
    ]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run(
        [*launcher, "-m", "usvs_ext", *options, tmp_path / "two"], check=True, env=environment
    )
    # Each process has its own BatchNorm statistics and Dice, so the steps are alike and not equal.
    start = load_model().classifier.weight.detach()
    moves = [
        (
            load_file(tmp_path / run / "last.safetensors")["model/classifier.weight"] - start
        ).flatten()
        for run in ("one", "two")
    ]
    assert torch.cosine_similarity(*moves, 0) > 0.8
    assert history(tmp_path / "two")[-1]["miou"] == pytest.approx(
        history(tmp_path / "one")[-1]["miou"], abs=8
    )


def test_bad_samples_are_all_listed_before_training(data, tmp_path):
    masks = data / "train" / "masks"
    (masks / "0.png").unlink()
    Image.new("L", (5, 5)).save(masks / "1.png")
    Image.new("L", (96, 64), 7).save(masks / "2.png")
    with pytest.raises(
        InputError, match=r"(?s)0\.png has no mask.*1\.png: it is 5x5.*2\.png: values \[7\]"
    ):
        train(data, tmp_path / "run", QUICK)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("ce", math.log(2)),
        ("dice", 1 / 3),
        ("ce+dice", 2 * math.log(2) + 1 / 3),
        ("focal+ce", 0.625 * math.log(2)),
    ],
)
def test_loss_worked_example(kind, expected):
    # Even odds on two classes, of which one is absent, and an ignored pixel that is far off.
    logits, labels = torch.tensor([[[[0, 0, 9.0]], [[0, 0, 0]]]]), torch.tensor([[[0, 0, 255]]])
    loss = segmentation_loss(kind, logits, labels, torch.tensor([[[1, 3, 5.0]]]))
    assert loss.item() == pytest.approx(expected)


@pytest.mark.parametrize("kind", CHOICES["loss"])
def test_a_batch_with_every_pixel_ignored_teaches_nothing(kind):
    logits = torch.randn(1, 3, 4, 4, requires_grad=True)
    loss = segmentation_loss(kind, logits, torch.full((1, 4, 4), 255), torch.ones(1, 4, 4))
    loss.backward()
    assert loss == 0 and not logits.grad.any()


THERMAL = """
mask_suffix: _label_ground-truth_semantic_colored
classes:
- {name: sky, color: [0, 113, 188]}
- {name: water, color: [216, 82, 24]}
- {name: bridge, color: [236, 176, 31]}
- {name: obstacle, color: [125, 46, 141]}
- {name: living obstacle, color: [118, 171, 47]}
- {name: background, color: [[76, 189, 237], [161, 19, 46]]}
- {name: self, color: "#ff0000"}
"""


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("folder", "classes", "count"),
    [
        ("colour-masks", None, 3),
        ("one-folder", "not water,water", 2),
        ("thermal", None, 7),
        ("labelme/data_annotated", None, 21),
    ],
)
def test_public_sets_train_and_score_as_found(public_data, tmp_path, folder, classes, count):
    data = public_data / "as-found" / folder
    if folder == "thermal":
        (tmp_path / "set.yaml").write_text(f"images: {data}\nmasks: {data}{THERMAL}")
        data = tmp_path / "set.yaml"
    best = train(data, tmp_path / "run", QUICK, classes=classes)
    scores = evaluate(data, Segmenter(best), classes=classes)["scores"]["before_recoloring"]
    assert len(scores["classes"]) == count
    run = read_run(tmp_path / "run" / "last.safetensors")
    assert scores["miou"] == pytest.approx((best_row(run) or run.start)["miou"], abs=2)


def test_a_fine_tune_resumes_without_its_starting_file_and_is_compared_with_it(
    data, tmp_path, usvs
):
    def stop(done, note):
        raise KeyboardInterrupt

    start = shutil.copy(BUNDLED_MODEL, tmp_path / "start.safetensors")
    expected = evaluate(data, Segmenter(start, size=QUICK.size, sensitivity=0))["scores"]
    with pytest.raises(KeyboardInterrupt):
        recipe = replace(QUICK, init=str(start), learning_rate=0.3)
        train(data, tmp_path / "run", recipe, on_step=stop)
    start.unlink()
    status, text, _ = usvs("train", data, "--out", tmp_path / "run", "--resume")
    score = re.search(r"mIoU +([\d.]+)", text)
    assert "has the starting weights" in text
    assert status == 0 and float(score[1]) == pytest.approx(
        expected["before_recoloring"]["miou"], abs=0.3
    )
    assert "MaSTr1325" in usvs("info", "--model", tmp_path / "run" / "best.safetensors")[1]


def test_resuming_with_no_checkpoint_never_falls_back_to_the_defaults(data, tmp_path):
    with pytest.raises(InputError, match="no checkpoint"):
        train(data, tmp_path / "run", resume=True)
    train(data, tmp_path / "run", QUICK, resume=True)
    assert len(history(tmp_path / "run")) == 1

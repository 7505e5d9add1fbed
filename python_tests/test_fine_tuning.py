"""Fine-tuning keeps what the model knew."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from drawn import BOX_EXPORTS, save, scene, write_pairs

from usvs_ext import InputError, Segmenter
from usvs_ext.core.model_info import BUNDLED_MODEL, MARITIME_CLASSES, ModelInfo
from usvs_ext.data.dataset import open_dataset
from usvs_ext.data.labels import named_classes
from usvs_ext.data.samples import Labelled
from usvs_ext.evaluation.evaluate import evaluate
from usvs_ext.models import load_model, read_model_info
from usvs_ext.training.calibration import calibrate_on_boxes
from usvs_ext.training.checkpoint import Run, read_run
from usvs_ext.training.completion import classes_to_train, complete
from usvs_ext.training.holding import ANY_OBSTACLE, Hold
from usvs_ext.training.loop import best_row, train
from usvs_ext.training.recipe import Recipe

QUICK = Recipe(epochs=1, batch_size=4, size=(64, 96))
OBSTACLE, WATER, SKY, IGNORED = 0, 1, 2, 255


@pytest.mark.parametrize(
    ("own", "trained"),
    [
        ("shore,lake", "obstacle,water,sky"),
        ("water,sky,obstacle", "water,sky,obstacle"),
        ("water,buoy,boat", "water,buoy,boat,sky"),
    ],
)
def test_no_role_is_lost(own, trained):
    classes = classes_to_train(named_classes(own.split(",")), MARITIME_CLASSES)
    assert ",".join(c.name for c in classes) == trained


def seen_by_the_model():
    seen = np.full((100, 100), WATER, np.uint8)
    seen[:30], seen[30:40], seen[70:72, 70:72] = SKY, OBSTACLE, OBSTACLE
    return seen


def test_not_water_is_sky_or_obstacle_and_a_forgotten_buoy_is_not_water():
    is_water = np.zeros((100, 100), np.uint8)
    is_water[50:] = 1
    sample = Labelled(np.zeros((100, 100, 3), np.uint8), is_water)
    own = named_classes(["not water", "water"])
    mask = complete(sample, own, MARITIME_CLASSES, seen_by_the_model(), MARITIME_CLASSES)
    assert mask[[10, 35, 45, 60, 70], 70].tolist() == [SKY, OBSTACLE, OBSTACLE, WATER, IGNORED]


def test_what_has_no_label_keeps_the_models_shore_and_sky_but_never_its_water():
    only_near_water = np.full((100, 100), IGNORED, np.uint8)
    only_near_water[80:] = 0
    own = named_classes(["water", "buoy", "boat"])
    trained, sample = classes_to_train(own, MARITIME_CLASSES), Labelled(None, only_near_water)
    mask = complete(sample, own, trained, seen_by_the_model(), MARITIME_CLASSES)
    assert mask[[10, 35, 60, 90], 20].tolist() == [3, ANY_OBSTACLE, IGNORED, 0]


def test_a_box_holds_an_obstacle_and_outside_it_the_model_stands():
    blank = np.full((100, 100), IGNORED, np.uint8)
    sample = Labelled(blank, blank, boxes=np.array([[10.0, 60, 30, 80]]))
    seen = seen_by_the_model()
    mask = complete(sample, MARITIME_CLASSES, MARITIME_CLASSES, seen, MARITIME_CLASSES)
    assert (mask[72, 20], mask[60, 10]) == (OBSTACLE, IGNORED)
    assert WATER not in mask[60:80, 10:30]
    assert np.array_equal(mask[:, 33:], seen[:, 33:])


@pytest.mark.parametrize(
    ("last", "wins"),
    [
        ({"miou": 91}, True),
        ({"miou": 89}, False),
        ({"miou": 99, "check_found": 94}, False),
        ({"miou": 99, "stray_water": 2.6}, False),
        ({"miou": 99, "check_false_water": 1.6}, False),
    ],
)
def test_an_epoch_must_be_better_and_as_safe(last, wins):
    start = {"miou": 90, "check_found": 100, "check_false_water": 1, "stray_water": 2}
    run = Run(Recipe(), ModelInfo(), [start | last], start=start, start_is_candidate=True)
    assert (best_row(run) is not None) == wins


def test_a_set_of_water_and_not_water_keeps_the_sky_and_its_own_names(tmp_path, usvs):
    def stop(done, note):
        raise KeyboardInterrupt

    data, run = tmp_path / "set", tmp_path / "run"
    write_pairs(data, range(4), change=lambda mask: (mask == WATER).view(np.uint8))
    with pytest.raises(KeyboardInterrupt):
        train(data, run, QUICK, classes="shore,lake", on_step=stop)
    status, text, _ = usvs("train", data, "--out", run, "--resume")
    assert status == 0 and "obstacle and sky are scored together, as shore" in text
    assert read_model_info(run / "best.safetensors").classes == MARITIME_CLASSES
    segment, sea = Segmenter(run / "best.safetensors", size=(384, 512)), scene(9, (384, 512))
    assert (segment(sea.picture).mask[sea.mask == SKY] == SKY).mean() > 0.9
    assert evaluate(data, segment)["joined"] == {"shore": ["obstacle", "sky"]}


def test_new_classes_of_one_role_are_saved_as_they_were_scored(tmp_path):
    def buoys_apart(mask):
        mask[(mask == OBSTACLE) & (np.arange(len(mask))[:, None] > 0.55 * len(mask))] = 3
        return mask

    write_pairs(tmp_path / "set", range(6), change=buoys_apart)
    best = train(tmp_path / "set", tmp_path / "run", QUICK, classes="shore,water,sky,buoy")
    scored = read_run(best.with_name("last.safetensors")).history[0]["miou"]
    saved = evaluate(tmp_path / "set", Segmenter(best))["scores"]["before_recoloring"]["miou"]
    assert saved == pytest.approx(scored, abs=0.5)
    assert not torch.equal(*load_model(best).classifier.weight[[0, 3]])


def test_a_drawn_obstacle_is_of_any_kind_and_the_start_judges_kinds_as_one():
    info = ModelInfo(classes=named_classes(["water", "buoy", "boat", "sky"]))
    hold, images = Hold(BUNDLED_MODEL, info, torch.device("cpu")), torch.randn(1, 3, 64, 96)
    with torch.no_grad():
        obstacle, water, sky = load_model()(images).unbind(1)
    logits = torch.stack([water, obstacle - 1, obstacle, sky], 1)
    joined, labels = hold.settled(logits, torch.full((1, 64, 96), ANY_OBSTACLE, dtype=torch.uint8))
    assert labels.unique().tolist() == [1]
    torch.testing.assert_close(joined.softmax(1)[:, 1], logits.softmax(1)[:, 1:3].sum(1))
    agreeing = logits.argmax(1)
    assert hold.loss(images, logits, agreeing) == pytest.approx(0, abs=1e-4)
    assert hold.loss(images, logits.flip(1), agreeing) > 0.01


def test_the_models_roles_in_another_order_can_fall_back_on_the_start(tmp_path):
    write_pairs(tmp_path / "set", range(4), change=lambda mask: 2 - mask)
    best = train(tmp_path / "set", tmp_path / "run", QUICK, classes="sky,water,obstacle")
    assert read_run(best.with_name("last.safetensors")).start_is_candidate
    sea = scene(9, (384, 512))
    assert (Segmenter(best, size=(384, 512))(sea.picture).mask == 2 - sea.mask).mean() > 0.95


def test_a_run_that_only_harms_leaves_the_starting_model(tmp_path):
    write_pairs(tmp_path / "train", range(4), change=lambda mask: np.ones_like(mask))
    write_pairs(tmp_path / "val", range(2), first=4)
    recipe = replace(QUICK, learning_rate=0.01, epochs=2)
    best = train(tmp_path, tmp_path / "run", recipe, classes="obstacle,water,sky")
    torch.testing.assert_close(load_model(best).state_dict(), load_model().state_dict())


class Faint:
    """A segmenter that sees a buoy from one sensitivity on, and a false piece from another."""

    def __init__(self, buoy, false):
        self.info, self.from_on = ModelInfo(), (buoy, false)

    def __call__(self, picture, sensitivity=0):
        mask = np.full(picture.shape[:2], WATER, np.uint8)
        for left, least in zip((24, 60), self.from_on, strict=True):
            mask[40:48, left : left + 12] = OBSTACLE if sensitivity >= least else WATER
        return SimpleNamespace(mask=mask, picture=picture)

    def revise(self, result, *variants):
        return [self(result.picture, **variant) for variant in variants]


@pytest.mark.parametrize(("buoy", "false", "chosen"), [(0.3, 0.9, 0.4), (0.7, 0.5, 0), (0, 9, 0)])
def test_sensitivity_rises_for_boxes_but_adds_no_false_piece(tmp_path, buoy, false, chosen):
    save(tmp_path / "a.jpg", scene(0).picture)
    (tmp_path / "a.txt").write_text(BOX_EXPORTS["yolo"][2])
    data = open_dataset(tmp_path)
    info = calibrate_on_boxes(Faint(buoy, false), Faint(9, 9), data.samples, data.labels)
    assert info.sensitivity == chosen


def test_boxes_fine_tune_a_model_and_cannot_make_one(tmp_path):
    for seed in range(4):
        save(tmp_path / "set" / f"{seed}.jpg", scene(seed).picture)
        (tmp_path / "set" / f"{seed}.txt").write_text("0 0.5 0.8 0.2 0.2\n")
    best = train(tmp_path / "set", tmp_path / "run", QUICK)
    assert read_model_info(best).classes == MARITIME_CLASSES
    assert "boxes_found" in read_run(best.with_name("last.safetensors")).history[0]
    with pytest.raises(InputError, match="can only fine-tune"):
        train(tmp_path / "set", tmp_path / "other", replace(QUICK, init="random"))

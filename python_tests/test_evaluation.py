"""The metrics, on cases worked out on paper and against scikit-learn."""

import copy
import json
from dataclasses import replace

import numpy as np
import pytest
from drawn import save, scene, write_pairs, write_set
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from usvs_ext import InputError, Segmenter, predict
from usvs_ext.core.model_info import MARITIME_CLASSES
from usvs_ext.data.labels import named_classes
from usvs_ext.evaluation.boundaries import Boundaries, boundary_f
from usvs_ext.evaluation.evaluate import evaluate
from usvs_ext.evaluation.matching import match_classes
from usvs_ext.evaluation.scores import Scores, Truth


def score(truth, predicted, panoptic=None):
    scores = Scores(MARITIME_CLASSES)
    scores.add(
        Truth(np.array(truth, np.uint8), MARITIME_CLASSES, panoptic), np.array(predicted, np.uint8)
    )
    return scores.to_dict()


def test_worked_example_with_an_ignored_pixel_and_an_absent_class():
    found = score([[0, 0, 1, 1, 1, 255]], [[0, 1, 1, 1, 255, 2]])
    assert found["classes"]["obstacle"] == {
        "iou": 50,
        "precision": 100,
        "recall": 50,
        "f1": 66.6667,
    }
    assert set(found["classes"]["sky"].values()) == {None}
    assert (found["miou"], found["mpa"]) == (50, 58.3333)


def test_false_water_and_unsafe_frames():
    truth, scores = np.uint8([[0] * 10 + [2] * 4 + [255] * 3 + [1] * 3]), Scores(MARITIME_CLASSES)
    for wrong in ([], [0], [0, 10], [14, 15, 16]):  # 5% is still safe, and the last are ignored
        predicted = np.where(np.isin(np.arange(20), wrong), np.uint8(1), truth)
        scores.add(Truth(truth, MARITIME_CLASSES), predicted)
    assert (scores.to_dict()["false_water"], scores.to_dict()["unsafe_frames"]) == (3.75, 25)


@given(st.integers(0, 10_000))
def test_pixel_metrics_are_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    truth, predicted = rng.choice([0, 1, 2, 255], (2, 20, 30)), rng.integers(3, size=(2, 20, 30))
    scores = Scores(MARITIME_CLASSES)
    for pair in zip(truth.astype(np.uint8), predicted.astype(np.uint8), strict=True):
        scores.add(Truth(pair[0], MARITIME_CLASSES), pair[1])
    found, pair = scores.to_dict(), (truth[truth != 255], predicted[truth != 255])
    for key in ("iou", "precision", "recall", "f1"):
        theirs = getattr(metrics, f"{key.replace('iou', 'jaccard')}_score")(*pair, average=None)
        assert [c[key] for c in found["classes"].values()] == pytest.approx(100 * theirs, abs=1e-3)
    assert found["mpa"] == pytest.approx(100 * metrics.balanced_accuracy_score(*pair), abs=1e-3)
    assert [row[:3] for row in found["confusion"]] == metrics.confusion_matrix(*pair).tolist()


@pytest.mark.parametrize("zoom", [1, 3])
def test_small_obstacles_and_false_blobs_worked_example(zoom):
    truth = np.ones((256, 256), np.uint8)
    truth[:50] = 2
    predicted = truth.copy()
    truth[100:104, 10:14] = predicted[100, 10:14] = 0  # a quarter is enough
    truth[100:104, 40:44] = predicted[100, 40:43] = 0  # less is not
    truth[100, 70:73] = 0  # too small to count
    truth[150:165, 10:25] = 0  # too large
    truth[10:14, 10:14] = 0  # in the sky
    predicted[200, 200] = predicted[201, 201] = 0  # one false blob
    predicted[52:55, 200] = 0  # within 5 pixels of the water's edge
    found = score(*(np.kron(mask, np.ones((zoom, zoom))) for mask in (truth, predicted)))
    assert (found["small_obstacles"], found["false_blobs"]) == ({"found": 1, "total": 2}, 1)


def test_lars_worked_example():
    truth, panoptic = np.ones((100, 100), np.uint8), np.zeros((100, 100, 3), np.uint8)
    truth[:20], panoptic[:20] = 0, (1, 0, 0)
    predicted = truth.copy()
    predicted[20] = 0  # one of the ten rows of the edge's band
    for left, covered in ((10, 71), (40, 70)):  # two boats of 100 pixels
        truth[50:60, left : left + 10], panoptic[50:60, left : left + 10] = 0, (11, 0, left)
        predicted[50:60, left : left + 10] = np.arange(100).reshape(10, 10) >= covered
    predicted[85, 85] = predicted[65, 15] = 0  # the second is too near a boat to be false
    found = score(truth, predicted, panoptic)
    assert found["lars"] == {"tp": 1, "fp": 1, "fn": 1, "precision": 50, "recall": 50, "f1": 50} | {
        "water_edge_accuracy": 90,
        "q": pytest.approx(found["miou"] / 2, abs=1e-3),
    }


@pytest.mark.parametrize(
    ("truth", "model", "of_truth", "of_model"),
    [
        ("sky,water,obstacle", "obstacle,water,sky", "sky,water,obstacle", "obstacle,water,sky"),
        ("not water,water", "obstacle,water,sky", "not water,water", "not water,water,not water"),
        ("obstacle,water,sky", "land,sea", "obstacle,water,obstacle", "obstacle,water"),
        (
            "sky,water,bridge,buoy,self",
            "obstacle,water,sky",
            "sky,water,obstacle,obstacle,-",
            "obstacle,water,sky",
        ),
        ("water,buoy,boat", "boat,buoy,pier,water", "water,buoy,boat", "boat,buoy,pier,water"),
    ],
)
def test_classes_are_matched_by_name_and_role(truth, model, of_truth, of_model):
    sides = [named_classes(text.split(",")) for text in (truth, model)]
    matching = match_classes(*sides)
    names = dict(enumerate(c.name for c in matching.classes)) | {255: "-"}
    assert ",".join(names[i] for i in matching.of_truth[: len(sides[0])]) == of_truth
    assert ",".join(names[i] for i in matching.of_prediction[: len(sides[1])]) == of_model


def test_classes_with_nothing_in_common_are_refused():
    with pytest.raises(InputError, match="can't be matched"):
        match_classes(named_classes(["cat", "dog"]), MARITIME_CLASSES)


def test_another_tools_masks(tmp_path, usvs):
    data = write_set(tmp_path / "data", train=1)
    save(tmp_path / "masks" / "0.png", scene(1).mask.repeat(2, 0).repeat(2, 1))
    assert "1.png is missing" in usvs("evaluate", data, "--predictions", tmp_path / "masks")[2]
    save(tmp_path / "masks" / "1.png", np.maximum(scene(2).mask, 1))
    status, text, _ = usvs(
        "evaluate", data, "--predictions", tmp_path / "masks", "--out", tmp_path / "out"
    )
    report = json.loads((tmp_path / "out" / "report.json").read_text())
    found, missed = ((scene(seed).mask == 0).sum() for seed in (1, 2))
    iou = report["scores"]["predictions"]["classes"]["obstacle"]["iou"]
    assert iou == pytest.approx(100 * found / (found + missed), abs=1e-3)
    assert (status, f"{iou:.2f}" in text, report["worst"][0]["name"]) == (0, True, "1")
    assert {p.name for p in (tmp_path / "out").iterdir()} == {
        "report.json",
        "confusion.png",
        "worst.png",
    }


def test_the_bundled_model_and_its_saved_masks_score_alike_on_water_and_not_water(
    tmp_path, segment
):
    write_pairs(tmp_path / "set", "ab", change=lambda mask: (mask == 1).view(np.uint8) * 255)
    predict(tmp_path / "set" / "images", tmp_path / "out", segment)
    direct = evaluate(tmp_path / "set", segment, classes="not water,water")["scores"]
    saved = evaluate(tmp_path / "set", predictions=tmp_path / "out", classes="not water,water")[
        "scores"
    ]
    assert direct["after_recoloring"] == saved["predictions"]
    assert direct["before_recoloring"]["classes"]["water"]["iou"] > 90


@pytest.mark.parametrize(("true", "predicted"), [(1, 255), (255, 1)])
def test_two_classes_may_be_written_either_way_on_each_side(tmp_path, true, predicted):
    write_pairs(tmp_path / "set", "a", change=lambda mask: mask % 2 * true)
    save(tmp_path / "masks" / "a.png", scene(0).mask % 2 * predicted)
    report = evaluate(tmp_path / "set", predictions=tmp_path / "masks", classes="land,water")
    assert report["scores"]["predictions"]["miou"] == 100


@pytest.mark.parametrize(("shift", "expected"), [(0, 100), (2, 100), (3, 0)])
def test_boundary_f_of_a_shifted_line(shift, expected):
    truth = (np.arange(256)[:, None] >= np.full(256, 100)).view(np.uint8)
    assert boundary_f(Boundaries(truth).count(np.roll(truth, shift, 0) & truth)) == expected


def test_an_ignored_band_is_a_boundary_and_an_ignored_patch_is_not():
    predicted = (np.arange(256)[:, None] >= np.full(256, 100)).view(np.uint8)
    truth = predicted.copy()
    truth[99:101] = truth[150:200, 50:90] = 255
    predicted[160:190, 60:80] = 0
    assert boundary_f(Boundaries(truth).count(predicted)) == 100
    predicted[20] = 1  # two false lines beside the true one: precision is a third
    assert boundary_f(Boundaries(truth).count(predicted)) == pytest.approx(50)


def test_the_curve_is_what_each_sensitivity_gives(tmp_path, segment):
    data = write_set(tmp_path / "data")
    curve = evaluate(data, segment, curve=True, out=tmp_path / "out")["curve"]
    alone = evaluate(data, Segmenter(device="cpu", sensitivity=3))["scores"]["after_recoloring"]
    assert curve[-1] == {"sensitivity": 3} | alone != curve[0]
    assert (tmp_path / "out" / "curve.png").exists()


def test_a_training_set_that_has_changed_is_not_scored_whole_unasked(tmp_path, segment):
    write_pairs(tmp_path / "mine", range(2))
    trained = copy.copy(segment)
    trained.info = replace(segment.info, training_data="mine, from a model", data_fingerprint="0")
    with pytest.raises(InputError, match="--split all"):
        evaluate(tmp_path / "mine", trained, classes="obstacle,water,sky")
    report = evaluate(tmp_path / "mine", trained, classes="obstacle,water,sky", split="all")
    assert report["frames"] == 2

"""The public benchmarks, on cases worked out on paper and on drawn copies of their layouts."""

import json
import math

import cv2
import numpy as np
import pytest
from damage import survives, survives_damage, variations
from drawn import save, scene, write_video
from PIL import Image
from scipy.io import savemat

from usvs_ext import Camera, InputError
from usvs_ext.evaluation.evaluate import evaluate
from usvs_ext.evaluation.protocols import modd2, mods, smd

OBSTACLE, WATER, SKY = range(3)
SEQUENCE = "kope102-00000001-00000350"


@pytest.fixture(autouse=True)
def small_frames(monkeypatch):
    for protocol in (modd2, smd):
        monkeypatch.setattr(protocol, "SIZE", (100, 200))


def sea(size=(100, 200), edge=40):
    mask = np.full(size, WATER, np.uint8)
    mask[:edge] = OBSTACLE
    return mask


def boxes(*rows):
    return np.array(rows, float).reshape(-1, 4)


def picked(scores, *keys):
    return tuple(scores[key] for key in keys)


def test_modd2_worked_example():
    truth = modd2.Truth(
        np.array([[0.0, 40], [199, 40]]),
        boxes(
            [10, 60, 20, 70],  # found, by two holes
            [40, 60, 50, 70],  # missed
            [70, 42, 80, 52],  # found, as the predicted shore covers it
            [100, 30, 120, 50],  # crosses the edge, so it is never missed
            [150, 80, 154, 84],  # too small to count
        ),
    )
    mask = sea()
    mask[60:64, 10:20] = mask[66:70, 10:20] = OBSTACLE
    mask[40:52, 70:80] = OBSTACLE
    mask[43:49, 105:115] = OBSTACLE  # on the large one
    mask[80:86, 180:186] = OBSTACLE  # false
    mask[90:93, 60:63] = OBSTACLE  # too small
    mask[80:90, 100:110] = SKY  # no danger
    scores = modd2.summary(modd2.count(truth, mask))
    assert picked(scores, "tp", "fn", "fp") == (2, 1, 1)
    # The edge is 12 rows too low in ten columns, and 10 too high in twenty.
    assert scores["edge_error"] == pytest.approx(math.sqrt((10 * 144 + 20 * 100) / 200), abs=1e-3)


def test_modd2_with_no_water_finds_every_obstacle():
    truth = modd2.Truth(np.array([[0.0, 40]]), boxes([10, 60, 20, 70]))
    scores = modd2.summary(modd2.count(truth, sea(edge=100)))
    assert picked(scores, "tp", "fp", "edge_error") == (1, 0, 40)


@pytest.mark.parametrize("is_exhaustive", [True, False])
def test_mods_worked_example(is_exhaustive):
    # With a focal length of 100, 15 m from a height of 1 m is 6.7 rows below the middle, row 49.5.
    truth = mods.Truth(
        boxes([90, 44, 100, 54], [110, 70, 120, 80], [130, 70, 140, 80], [20, 90, 24, 94]),
        boxes([170, 80, 180, 90]),
        [np.array([[0.0, 29], [79, 29]]), np.array([[160.0, 29], [199, 29]])],
        is_exhaustive,
        Camera(1, fov=90),
    )
    mask = sea(edge=0)
    mask[:33, :80] = OBSTACLE  # three rows too low; the other stretch is missed
    mask[44:54, 90:100] = OBSTACLE  # found, far
    mask[70:75, 110:120] = OBSTACLE  # found by half, near
    mask[70:74, 130:140] = OBSTACLE  # missed, and in its box so not false
    mask[60:66, 40:46] = OBSTACLE  # false, near
    mask[75:95, 165:185] = OBSTACLE  # ignored
    scores = mods.summary(mods.count(truth, mask))
    assert picked(scores, "tp", "fn", "fp") == (2, 1, is_exhaustive)
    assert picked(scores, "danger_tp", "danger_fn", "danger_fp") == (1, 1, is_exhaustive)
    assert scores["edge_error"] == pytest.approx((80 * 3 + 40 * 30) / 120)
    assert scores["edge_robustness"] == pytest.approx(100 * 80 / 120, abs=1e-3)


def test_smd_worked_example():
    mask = sea(edge=0)
    mask[:43], mask[30:60, 50:100], mask[80:83, 150:153] = SKY, OBSTACLE, OBSTACLE
    counts = smd.count(boxes([50, 30, 100, 60], [10, 70, 20, 80]), np.array([0, 40.0, 0]), mask)
    assert picked(smd.summary(counts), "tp", "fn", "fp", "edge_error") == (1, 1, 1, 3)


def write_modd2(folder):
    sequence = "kope71-01-00011210-00011320"
    save(folder / f"video_data/{sequence}/frames/00011211L.jpg", scene(0, (100, 200)).picture)
    path = folder / f"annotationsV2/{sequence}/ground_truth/00011211L.mat"
    path.parent.mkdir(parents=True)
    edge = [[1, 41], [np.nan, np.nan], [200, 41]]
    savemat(path, {"annotations": {"sea_edge": edge, "obstacles": [[11, 61, 9, 9]]}})
    bow = np.zeros((50, 100), np.uint8)
    bow[45:, 40:60] = 255
    save(folder / "USV_parts_masks/plovba_2_L.png", bow)
    mask = sea()
    mask[60:70, 10:20] = mask[90:, 80:120] = OBSTACLE
    return path, {f"{sequence}/00011211L": mask}


def write_mods(folder):
    frames = folder / "sequences" / SEQUENCE / "frames"
    save(frames / "00000010L.jpg", cv2.resize(scene(0).picture, mods.SIZE[::-1]))
    (folder / "calibration").mkdir()
    stored = cv2.FileStorage(str(folder / "calibration/calibration-kope102.yaml"), 1)
    stored.write("M1", np.array([[600.0, 0, 639], [0, 600, 479], [0, 0, 1]]))
    stored.write("D1", np.zeros((1, 5)))
    stored.release()
    # Level, the zone would start at row 519. The IMU's offset tips it down, to row 493.
    frame = {
        "image_file_name": "00000010L.jpg",
        "obstacles": [{"type": "ship", "bbox": [630, 490, 20, 16]}],
        "water_edges": [{"x_axis": [1, 1278], "y_axis": [400, 400]}, {"x_axis": 5, "y_axis": 5}],
    } | {"roll": 2.8, "pitch": 0, "exhaustive": 1}
    sequence = {"path": f"/{SEQUENCE}/frames/", "exhaustive": 1, "frames": [frame]}
    (folder / "mods.json").write_text(json.dumps({"dataset": {"sequences": [sequence]}}))
    mask = sea(mods.SIZE, 400)
    mask[490:506, 630:650] = OBSTACLE
    return folder / "mods.json", {f"{SEQUENCE}/00000010L": mask}


def write_smd(folder):
    def write_rows(kind, rows):
        table = np.array([[tuple(row.values()) for row in rows]], [(key, "O") for key in rows[0]])
        (folder / kind).mkdir()
        savemat(folder / kind / f"MVI_1_{kind}.mat", {"structXML": table})

    (folder / "Videos").mkdir()
    write_video(folder / "Videos/MVI_1.avi", [scene(0, (100, 200)).picture] * 3)
    boat_and_bird = {"BB": [[11, 61, 10, 10], [90, 5, 8, 8]], "Object": [[3], [9]]}
    write_rows("ObjectGT", [boat_and_bird, {"BB": [], "Object": []}])
    write_rows("HorizonGT", [{"X": 100, "Y": 41, "Nx": 0, "Ny": 1}] * 2)
    with_boat = sea()
    with_boat[60:70, 10:20] = OBSTACLE
    return folder / "ObjectGT/MVI_1_ObjectGT.mat", {
        "MVI_1/000000": with_boat,
        "MVI_1/000001": sea(),
    }


@pytest.mark.parametrize("write", [write_modd2, write_mods, write_smd])
def test_true_masks_are_perfect_on_each_published_layout(tmp_path, usvs, write):
    (tmp_path / "set").mkdir()
    _, masks = write(tmp_path / "set")
    for name, mask in masks.items():
        save(tmp_path / "true" / f"{name}.png", np.array(mods.COLORS, np.uint8)[mask])
    report = evaluate(tmp_path / "set", predictions=tmp_path / "true")
    scores = report["scores"]["predictions"]
    assert report["frames"] == len(masks)
    assert picked(scores, "tp", "fp", "fn", "edge_error") == (1, 0, 0, 0)
    assert scores.get("danger_tp", 1) == 1
    status, text, _ = usvs("evaluate", tmp_path / "set", "--curve", "--out", tmp_path / "out")
    assert status == 0 and report["protocol"] in text and "edge error" in text
    assert len(json.loads((tmp_path / "out/report.json").read_text())["curve"]) == 9


@pytest.mark.parametrize(
    ("write", "protocol"), [(write_modd2, modd2), (write_mods, mods), (write_smd, smd)]
)
def test_damaged_truth_is_read_or_named(tmp_path, write, protocol):
    path, masks = write(tmp_path)
    mask, whole = next(iter(masks.values())), path.read_bytes()

    def score(_):
        return [case.count(mask) for case in protocol.cases(tmp_path)]

    survives_damage(path, score, 25)
    if path.suffix == ".json":
        documents = list(variations(json.loads(whole)))[::3]
        survives(lambda document: score(path.write_text(json.dumps(document))), documents)


def test_a_submission_has_the_official_names_and_colours(tmp_path, usvs, segment):
    (tmp_path / "mods").mkdir()
    write_mods(tmp_path / "mods")
    assert usvs("submission", tmp_path / "mods", "--out", tmp_path / "a")[0] == 0
    blue_green_red = cv2.imread(str(tmp_path / "a" / SEQUENCE / "00000010L.png"))
    assert blue_green_red[[5, -5], 5].tolist() == [[0, 255, 0], [0, 0, 255]]
    theirs = evaluate(tmp_path / "mods", predictions=tmp_path / "a")["scores"]["predictions"]
    assert theirs == evaluate(tmp_path / "mods", segment)["scores"]["after_recoloring"]

    save(tmp_path / "lars/images/night.jpg", np.zeros((64, 96, 3), np.uint8))
    assert usvs("submission", tmp_path / "lars", "--out", tmp_path / "b")[0] == 0
    assert Image.open(tmp_path / "b/night.png").getcolors() == [(64 * 96, (247, 195, 37))]


@pytest.mark.parametrize(("write", "protocol"), [(write_modd2, modd2), (write_smd, smd)])
def test_frames_of_another_size_are_refused(tmp_path, monkeypatch, write, protocol):
    write(tmp_path)
    monkeypatch.setattr(protocol, "SIZE", (200, 400))
    with pytest.raises(InputError, match="is 200x100, but its truth is for"):
        evaluate(tmp_path)


def test_smd_names_a_short_or_missing_video_and_its_own_folder(tmp_path):
    (part := tmp_path / "VIS_Onboard").mkdir()
    write_smd(part)
    with pytest.raises(InputError, match=r"give .*VIS_Onboard"):
        evaluate(tmp_path)
    write_video(part / "Videos/MVI_1.avi", [scene(0, (100, 200)).picture])
    with pytest.raises(InputError, match="has 1 frames, and its truth 2"):
        evaluate(part)
    (part / "Videos/MVI_1.avi").unlink()
    with pytest.raises(InputError, match="is missing"):
        evaluate(part)


def test_a_blind_models_perfect_recall_is_explained(tmp_path, usvs):
    write_modd2(tmp_path)
    save(next(tmp_path.rglob("*.jpg")), np.zeros((100, 200, 3), np.uint8))
    assert "counted as obstacle all over: 1 frame" in usvs("evaluate", tmp_path)[1]


def test_a_benchmark_has_no_splits(tmp_path):
    write_modd2(tmp_path)
    with pytest.raises(InputError, match="scored whole"):
        evaluate(tmp_path, split="val")

"""The steps of ``usvs data``."""

import csv
import json

import cv2
import numpy as np
import pytest
import skimage
import timm
from drawn import save, scene, write_pairs, write_set, write_video
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from usvs_ext import Segmenter
from usvs_ext.core.model_info import MARITIME_CLASSES
from usvs_ext.data.dataset import open_dataset
from usvs_ext.data.formats.labelme import draw_shapes
from usvs_ext.data.sequences import sequence_of
from usvs_ext.preparing import teacher
from usvs_ext.preparing.check import check
from usvs_ext.preparing.convert import convert
from usvs_ext.preparing.frames import extract_frames
from usvs_ext.preparing.polygons import mask_to_shapes
from usvs_ext.preparing.prelabel import first_labels, prelabel
from usvs_ext.preparing.similarity import ssim
from usvs_ext.preparing.split import split

SIZE = (192, 256)


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@given(st.integers(0, 9), st.integers(0, 9), st.integers(0, 60))
def test_ssim_is_scikit_images(first, second, noise):
    a, b = (scene(seed).picture[..., 1] for seed in (first, second))
    b = b ^ np.random.default_rng(0).integers(noise + 1, size=b.shape, dtype=np.uint8)
    assert ssim(a, b) == pytest.approx(skimage.metrics.structural_similarity(a, b), abs=1e-4)


def test_each_frame_gets_its_verdict(tmp_path):
    a, b, c = (scene(seed, SIZE).picture for seed in range(3))
    frames = [a, a, 0 * a, b, cv2.GaussianBlur(c, (0, 0), 3), c, a]
    video = write_video(tmp_path / "=trip.mp4", frames)
    before = video.read_bytes()
    extract_frames(video, tmp_path / "out", every=0)
    rows = table(tmp_path / "out" / "frames.csv")
    assert [row["verdict"] for row in rows] == [
        "kept",
        "duplicate",
        "blank",
        "kept",
        "blurred",
        "kept",
        "duplicate",
    ]
    assert (rows[3]["time"], rows[3]["file"]) == ("0.3", "'=trip_000003.jpg")
    assert "trip_000000.jpg" in rows[6]["detail"]
    assert len(list((tmp_path / "out").glob("*.jpg"))) == 3
    assert video.read_bytes() == before


@pytest.mark.parametrize("color", [(200, 50, 40), (20, 25, 30), (240, 240, 240)], ids=str)
@pytest.mark.parametrize("size", [(384, 512), (1080, 1920)], ids=str)
def test_a_new_buoy_on_open_water_is_no_duplicate(tmp_path, color, size):
    calm = np.full((*size, 3), (60, 105, 130), np.uint8)
    calm[: size[0] // 3] = (190, 210, 230)
    buoy = cv2.circle(calm.copy(), (300, size[0] // 2), size[1] // 400 + 1, color, -1)
    extract_frames(
        write_video(tmp_path / "v.mp4", [calm, calm, buoy, buoy]), tmp_path / "out", every=0
    )
    assert [row["verdict"] for row in table(tmp_path / "out" / "frames.csv")] == [
        "kept",
        "duplicate",
    ] * 2


def test_a_cut_video_gives_its_frames_and_a_problem(tmp_path):
    video = write_video(tmp_path / "v.ts", [scene(i % 5, SIZE).picture for i in range(20)])
    data = video.read_bytes()
    video.write_bytes(data[: len(data) // 2] + data[len(data) // 2 + 188 * 3 :])
    counts = extract_frames(video, tmp_path / "out")
    assert counts.verdicts["corrupt"] and counts.verdicts["kept"] and counts.verdicts["skipped"]
    assert "damaged" in counts.problems[0]


def redraw(mask):
    shapes = mask_to_shapes(mask, MARITIME_CLASSES)
    assert all(len(s["points"]) >= 3 or s["shape_type"] == "rectangle" for s in shapes)
    ids = {"obstacle": 0, "water": 1, "sky": 2, "__ignore__": 255}
    return shapes, draw_shapes(shapes, mask.shape, ids, 255)


@pytest.mark.parametrize("seed", range(4))
def test_polygons_are_few_and_give_the_mask_back(seed):
    mask = scene(seed, (384, 512)).mask
    shapes, drawn = redraw(mask)
    assert (drawn == mask).mean() > 0.995
    assert len(shapes) <= 8 and sum(len(s["points"]) for s in shapes) < 150


def test_what_the_model_cannot_see_is_not_labelled_as_water():
    mask = np.ones((200, 300), np.uint8)
    mask[120:160, 40:90] = 255
    assert np.array_equal(redraw(mask)[1], mask)


@pytest.mark.parametrize("name", ["{:05}L", "{:04}_left", "trip/Frame({})", "{}.0"])
def test_frames_that_differ_only_in_their_last_number_are_one_sequence(name):
    assert len({sequence_of(name.format(i)) for i in range(12)}) == 1


def test_polygons_keep_holes_and_the_smallest_obstacles():
    mask = np.ones((200, 300), np.uint8)
    mask[20:120, 20:120], mask[40:100, 40:100], mask[60:70, 60:70] = 0, 1, 0
    mask[150, 150] = mask[160, 200:230] = mask[180:182, 280:282] = 0
    np.fill_diagonal(mask[130:140, 10:20], 0)
    assert np.array_equal(redraw(mask)[1], mask)


def test_prelabel_ranks_marks_and_never_overwrites_an_edit(tmp_path):
    segmenter = Segmenter(device="cpu", size=SIZE)
    sea = scene(0, SIZE).picture
    for name, pixels in {
        "clear": scene(0, SIZE).picture,
        "odd": sea // 2 + np.roll(sea, SIZE[0] // 3, 0) // 2,  # a double exposure
        "own": scene(1, SIZE).picture,
    }.items():
        save(tmp_path / f"{name}.jpg", pixels)
    (tmp_path / "own.json").write_text("someone's notes")
    done = prelabel(tmp_path, segmenter)
    assert [row["picture"] for row in table(done.review)] == ["odd.jpg", "clear.jpg"]
    document = json.loads((tmp_path / "odd.json").read_text())
    assert document["flags"] == {"model-labelled": True}

    edited = (tmp_path / "odd.json").read_text().replace("[0, 0]", "[0, 1]", 1)
    (tmp_path / "odd.json").write_text(edited)
    again = prelabel(tmp_path, segmenter)
    assert [p.name for p in again.edited] == ["odd.jpg", "own.jpg"]
    assert (tmp_path / "odd.json").read_text() == edited
    assert (tmp_path / "own.json").read_text() == "someone's notes"

    (tmp_path / "own.json").unlink()
    convert(tmp_path, tmp_path / ".set")
    facts = check(tmp_path / ".set").splits["all"]
    assert (facts.frames, facts.model_labelled) == (2, 1)


def test_a_teacher_corrects_regions_keeps_small_obstacles_and_ranks_by_its_changes(tmp_path):
    def sure_of_a_wall_at_the_left(picture):
        probabilities = np.zeros((3, 4, 4), np.float32)
        probabilities[2, :2] = probabilities[1, 2:] = 1
        if picture.mean() < 20 + scene(0, SIZE).picture.mean() / 2:
            probabilities[:, :, :2] = np.reshape([1, 0, 0], (3, 1, 1))
        return probabilities

    sea, segmenter = scene(0, SIZE), Segmenter(device="cpu", sensitivity=0.5)
    for name, picture in {"bright": sea.picture, "dim": sea.picture // 2}.items():
        save(tmp_path / f"{name}.png", picture)
    done = prelabel(tmp_path, segmenter, teacher=sure_of_a_wall_at_the_left)
    assert [path.stem for path, _ in done.ranking] == ["dim", "bright"]
    result = segmenter(sea.picture // 2)
    mask, _ = first_labels(result, segmenter.info, sure_of_a_wall_at_the_left)
    assert result.mask[-5, 5] == 1 and (mask[:, :64] == 0).all()

    speck = np.s_[-20:-16, -20:-16]
    result.mask[speck] = 0
    assert (first_labels(result, segmenter.info, sure_of_a_wall_at_the_left)[0][speck] == 0).all()


def test_the_teachers_head_reads_its_backbones_patches(monkeypatch):
    untrained = timm.create_model(teacher.BACKBONE, depth=1, dynamic_img_size=True).eval()
    monkeypatch.setattr(teacher, "_backbone", lambda: untrained)
    probabilities = teacher.Teacher()(scene(0, (200, 300)).picture)
    assert probabilities.shape == (3, 20, 30)
    np.testing.assert_allclose(probabilities.sum(0), 1, atol=1e-5)


def test_check_finds_every_problem_and_leak_in_one_pass(tmp_path, usvs):
    data = write_set(tmp_path / "data")
    (data / "train" / "masks" / "0.png").unlink()
    Image.new("L", (5, 5)).save(data / "train" / "masks" / "1.png")
    Image.new("L", (96, 64), 7).save(data / "train" / "masks" / "2.png")
    write_pairs(data / "val", ["again"], "images/{}.jpg", first=5)
    status, text, errors = usvs("data", "check", data, "--sheet", tmp_path / "sheet.png")
    assert (status, len(errors.splitlines())) == (2, 3)
    assert "again.jpg is nearly the same frame as" in text and "3 problems, 1 leak " in text
    assert Image.open(tmp_path / "sheet.png").width > 1000
    pixels = check(data).splits["train"].pixels
    assert pixels[1] == sum((scene(seed).mask == 1).sum() for seed in range(3, 8))


def test_split_leaves_no_leak(tmp_path):
    for trip in "abcdef":  # the first frame of each is the same view of the harbour
        write_pairs(tmp_path / "data", [f"{trip}_0"])
        write_pairs(tmp_path / "data", [f"{trip}_1"], first=ord(trip))
    counts = split(tmp_path / "data", tmp_path / "split", classes="obstacle,water,sky")
    assert counts == {"train": 5, "val": 2, "left out": 5}
    assert check(tmp_path / "split").leaks == []
    assert len(open_dataset(tmp_path / "split").splits["train"]) == 5


def test_from_video_to_prediction(tmp_path, monkeypatch, usvs):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "trip.mp4", [scene(seed, SIZE).picture for seed in range(10)], rate=2)
    for command in (
        "data frames trip.mp4 --out frames",
        "data prelabel frames",
        "data convert frames --out labelled",
        "data split labelled --out set",
        "data check set",
        "train set --out run --epochs 2 --size 96x128",
        "predict trip.mp4 --model run/best.safetensors --out results",
        "evaluate set --model run/best.safetensors --out report --json",
    ):
        status, text, errors = usvs(*command.split())
        assert status == 0, errors
    report = json.loads(text)
    assert report["frames"] == report["model_labelled_frames"] == 1
    assert report["scores"]["after_recoloring"]["classes"]["water"]["iou"] > 90
    assert len(list((tmp_path / "results" / "masks" / "trip").iterdir())) == 10

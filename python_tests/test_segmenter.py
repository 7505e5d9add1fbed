"""The bundled model through ``Segmenter``."""

import cv2
import numpy as np
import pytest
from PIL import Image

from usvs_ext import InputError, Result, Segmenter
from usvs_ext.core.files import list_files
from usvs_ext.core.model_info import BUNDLED_ONNX, MARITIME_CLASSES
from usvs_ext.data.scenes import draw_scene
from usvs_ext.evaluation.evaluate import evaluate
from usvs_ext.inference import stages
from usvs_ext.media.pictures import PICTURE_SUFFIXES, read_picture, stretch
from usvs_ext.media.usable import why_unusable

SCENE = draw_scene(0)


@pytest.mark.parametrize("seed", range(4))
def test_it_finds_water_sky_and_every_buoy(segment, seed):
    scene = draw_scene(seed)
    result = segment(scene.picture)
    assert (result.mask == scene.mask).mean() > 0.96
    # The third is green, and the hardest to tell from water.
    for (left, top, right, bottom), least in zip(scene.buoys, (0.9, 0.9, 0.55), strict=True):
        box = np.s_[top:bottom, left:right]
        assert (result.mask[box] == 0)[scene.mask[box] == 0].mean() > least


@pytest.mark.realdata
def test_accuracy_on_mastr(segment, public_data):
    before, after = evaluate(public_data / "mastr", segment)["scores"].values()
    exact = evaluate(public_data / "mastr", Segmenter(BUNDLED_ONNX, engine="onnxruntime"))[
        "scores"
    ]["after_recoloring"]
    found = [scores["small_obstacles"]["found"] for scores in (before, after, exact)]
    assert after["miou"] >= max(94.5, before["miou"] - 0.1, exact["miou"] - 0.2)
    assert found[1] >= max(found[0], found[2] - 2)
    assert found[1] >= 39 and after["false_blobs"] <= 90
    wary = Segmenter(device="cpu", sensitivity=-0.9)
    fewer = evaluate(public_data / "mastr", wary)["scores"]["after_recoloring"]
    assert fewer["small_obstacles"]["found"] >= 34 and fewer["false_blobs"] <= 45


@pytest.mark.realdata
def test_accuracy_on_other_waters(public_data):
    segment = Segmenter(device="cpu", refine="safe")
    report = evaluate(public_data / "intcatch", segment, classes="not water,water")
    before, after = report["scores"].values()
    assert after["classes"]["water"]["iou"] >= 96.5
    assert after["boundary_f"] > before["boundary_f"] - 0.05


@pytest.mark.realdata
@pytest.mark.parametrize("name", ["dasha", "tampere", "usvinland"])
def test_walls_and_decks_of_other_waters_are_not_water(segment, public_data, name):
    report = evaluate(public_data / "waters" / name, segment, classes="not water,water")
    scores = report["scores"]["after_recoloring"]
    assert scores["unsafe_frames"] <= 10 and scores["classes"]["water"]["iou"] >= 90


@pytest.mark.realdata
def test_dry_land_is_not_water(segment, public_data):
    held_out = sorted((public_data / "photos" / "dry").iterdir())[::8]
    assert np.mean([(segment(path).mask == 1).mean() > 0.05 for path in held_out]) < 0.16


@pytest.mark.realdata
def test_real_frames_are_not_taken_for_a_covered_lens(public_data):
    folders = ("mastr/val/images", "intcatch/val/images", "sequence")
    paths = [
        path for folder in folders for path in list_files(public_data / folder, PICTURE_SUFFIXES)
    ]
    assert len(paths) > 250
    assert not [path for path in paths if why_unusable(read_picture(path))]


def test_a_path_an_image_and_an_array_are_alike(segment, tmp_path):
    Image.fromarray(SCENE.picture).save(tmp_path / "a.png")
    flipped_view = SCENE.picture[..., ::-1].copy()[..., ::-1]
    for source in (
        tmp_path / "a.png",
        str(tmp_path / "a.png"),
        Image.fromarray(SCENE.picture),
        flipped_view,
    ):
        assert np.array_equal(segment(source).mask, segment(SCENE.picture).mask)


@pytest.mark.parametrize("size", [(16, 16), (333, 211), (2160, 3840), (9, 700)], ids=str)
def test_the_mask_has_the_pictures_size(segment, size):
    result = segment(cv2.resize(SCENE.picture, size[::-1], interpolation=cv2.INTER_AREA))
    truth = cv2.resize(SCENE.mask, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    assert (result.mask.shape, result.mask.dtype) == (size, np.uint8)
    if min(size) < 32:  # too coarse to be sure of, but its shore is never water
        assert not ((result.mask == 1) & (truth == 0)).any()
    else:
        assert (result.mask == truth).mean() > 0.95
    assert result.overlay().shape == (*size, 3)


def test_safe_refinement_keeps_every_obstacle_pixel(segment):
    variants = {"refine": "off"}, {"refine": "safe", "strength": (8,)}
    plain, refined = (own.mask for own in segment.revise(segment(SCENE.picture), *variants))
    assert (refined[plain == 0] == 0).all() and (refined != plain).any()


def covered_lenses():
    rng, slope = np.random.default_rng(0), np.linspace(0, 1, 512)[None, :, None]
    for base in (0, 6, 255, 128, [90, 30, 20] + 50 * slope):
        yield (base + rng.normal(0, 3, (384, 512, 3))).clip(0, 255).astype(np.uint8)
    yield stretch(rng.normal(8000, 3, (384, 512)))  # a capped thermal camera
    yield cv2.putText(np.zeros((384, 512, 3), np.uint8), "12:00:01", (9, 25), 0, 0.7, (255,) * 3)


@pytest.mark.parametrize("frame", list(covered_lenses()))
def test_a_blind_frame_is_never_open_water(segment, frame):
    result = segment(frame)
    assert result.status == "unusable"
    assert (result.mask == 255).all()
    assert (result.water_edge == 384).all()


def test_sensitivity_only_ever_adds_obstacle(segment):
    result = segment(SCENE.picture)
    variants = [{"sensitivity": value, "refine": "off"} for value in (-3, 0, 3)]
    low, plain, high = (own.mask == 0 for own in segment.revise(result, *variants))
    assert (low <= plain).all() and (plain <= high).all() and low.sum() < plain.sum() < high.sum()
    assert np.array_equal(Segmenter(device="cpu", **variants[2])(SCENE.picture).mask == 0, high)


def test_confidence_is_the_highest_chance_within_a_piece():
    scores = np.log(np.array([[[3, 9, 1, 2]], [[1, 1, 9, 1]], [[1e-9] * 4]], np.float32))
    mask = np.array([[0, 0, 1, 0]], np.uint8).repeat(4, 0).repeat(4, 1)
    result = Result(np.zeros((4, 16, 3), np.uint8), mask, MARITIME_CLASSES, scores=scores)
    assert [obstacle.confidence for obstacle in result.obstacles] == [0.9, 0.667]


@pytest.mark.parametrize(
    "setting",
    [
        {"device": "tpu"},
        {"device": "cuda:99"},
        {"size": (8, 8)},
        {"size": 512},
        {"refine": "on"},
        {"sensitivity": float("nan")},
    ],
)
def test_a_bad_setting_is_refused(setting):
    with pytest.raises(InputError):
        Segmenter(**setting)


def test_a_large_frames_coarser_superpixels_hardly_change_its_mask(monkeypatch):
    segment = Segmenter(device="cpu", refine="safe")
    frame = cv2.resize(SCENE.picture, (1921, 1083), interpolation=cv2.INTER_CUBIC)
    result = segment(frame)
    monkeypatch.setattr(stages, "SLIC_PIXELS", 10**8)
    exact = segment(frame).mask
    assert (result.mask != exact).mean() < 1e-3
    assert np.array_equal(result.mask == 0, exact == 0)


@pytest.mark.parametrize("level", [0, 20, 128, 255])
@pytest.mark.parametrize(("size", "scale"), [((384, 512), 0.7), ((1080, 1920), 2)])
def test_a_cameras_clock_is_no_view_but_a_high_horizon_is(level, size, scale):
    frame, ink = np.full((*size, 3), level, np.uint8), [255 * (level < 200)] * 3
    cv2.putText(frame, "2025-01-01 12:00:00 CAM1", (10, round(50 * scale)), 0, scale, ink, 2)
    cv2.putText(frame, "Bow camera", (size[1] * 2 // 3, size[0] - 20), 0, scale, ink, 2)
    assert why_unusable(frame)
    frame[:], frame[: size[0] // 10] = 90, 130
    assert why_unusable(frame) is None

"""The bundled model through ``Segmenter``."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from usvs_ext import InputError, Result, Segmenter, ops, reference
from usvs_ext.data.scenes import draw_scene
from usvs_ext.evaluation.evaluate import evaluate
from usvs_ext.files import list_files
from usvs_ext.inference.pipeline import Pipeline
from usvs_ext.media.pictures import PICTURE_SUFFIXES, read_picture, stretch
from usvs_ext.media.usable import why_unusable
from usvs_ext.model_info import MARITIME_CLASSES
from usvs_ext.models import load_model, read_model_info

SCENE = draw_scene(0)


@pytest.mark.parametrize("seed", range(4))
def test_it_finds_water_sky_and_every_buoy(segment, seed):
    scene = draw_scene(seed)
    result = segment(scene.picture)
    assert (result.mask == scene.mask).mean() > 0.96
    for left, top, right, bottom in scene.buoys:
        assert (result.mask[top:bottom, left:right] == 0).mean() > 0.25


@pytest.mark.realdata
def test_accuracy_on_mastr(segment, public_data):
    scores = evaluate(public_data / "mastr", segment)["scores"]
    before, after = scores["before_recoloring"], scores["after_recoloring"]
    assert after["miou"] >= 95.8
    assert after["small_obstacles"]["found"] >= before["small_obstacles"]["found"]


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
    assert (result.mask == truth).mean() > 0.7
    assert result.overlay().shape == (*size, 3)


def test_safe_refinement_keeps_every_obstacle_pixel(segment):
    plain = Segmenter(device="cpu", refine="off")(SCENE.picture).mask
    assert (segment(SCENE.picture).mask[plain == 0] == 0).all()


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


def test_obstacles_and_water_edge_worked_example():
    mask = np.array([[2, 2, 0, 0], [1, 1, 0, 0], [0, 1, 1, 1], [1, 1, 1, 0]], np.uint8)
    record = Result(np.zeros((4, 4, 3), np.uint8), mask, MARITIME_CLASSES).to_dict()
    record = json.loads(json.dumps(record))
    assert record["water_edge"] == [3, 1, 2, 4]
    assert record["shares"] == {"obstacle": 6 / 16, "water": 8 / 16, "sky": 2 / 16}
    assert record["obstacles"] == [
        {"box": [2, 0, 4, 2], "area": 4},
        {"box": [0, 2, 1, 3], "area": 1},
        {"box": [3, 3, 4, 4], "area": 1},
    ]


@pytest.mark.parametrize(
    "setting",
    [{"device": "tpu"}, {"device": "cuda:99"}, {"size": (8, 8)}, {"size": 512}, {"refine": "on"}],
)
def test_a_bad_setting_is_refused(setting):
    with pytest.raises(InputError):
        Segmenter(**setting)


def test_the_gpu_stages_give_the_cpus_mask(gpu_device):
    frame = torch.from_numpy(draw_scene(0, (120, 160)).picture)
    info = replace(read_model_info(), size=(96, 128), n_segments=300)
    with pytest.MonkeyPatch.context() as patch:
        for name in reference.__all__:
            patch.setattr(ops, name, getattr(reference, name))
        patch.setattr(ops, "recolor", lambda *args: reference.recolor(*args[:5]))
        expected = Pipeline(load_model(), info, torch.device("cpu"), torch.float32)(frame)
    found = Pipeline(load_model(), info, gpu_device, torch.float16)(frame.to(gpu_device))
    assert (found.cpu() == expected).float().mean() > 0.995


@pytest.mark.gpu
def test_graph_replay_follows_changing_frames_and_sizes(segment):
    on_gpu = Segmenter(device="cuda")
    for seed in range(8):
        picture = draw_scene(seed, (384, 512) if seed % 2 else (720, 1280)).picture
        assert (on_gpu(picture).mask == segment(picture).mask).mean() > 0.995

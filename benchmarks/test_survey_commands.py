"""The workflows on inputs that they were not tuned to, each beside the work that it can't avoid."""

import itertools
import json
import shutil
from dataclasses import replace
from functools import cache

import av
import cv2
import drawn
import numpy as np
import pytest

from usvs_ext import Camera, Segmenter, predict
from usvs_ext.core.model_info import ModelInfo
from usvs_ext.data.labels import named_classes
from usvs_ext.data.scenes import draw_scene
from usvs_ext.evaluation.evaluate import evaluate
from usvs_ext.inference.stages import prepare
from usvs_ext.models import create_model, save_model
from usvs_ext.preparing.check import check
from usvs_ext.preparing.convert import convert
from usvs_ext.preparing.prelabel import prelabel

pytestmark = pytest.mark.usefixtures("on_cpu")
SIZES = {"odd": (719, 1277), "1080p": (1080, 1920), "4K": (2160, 3840)}
FILES = 12


@cache
def scene(size):
    """Drawn at no more than 1080p, which is slow enough."""
    small = draw_scene(3, min(SIZES[size], SIZES["1080p"]))
    picture = cv2.resize(small.picture, SIZES[size][::-1], interpolation=cv2.INTER_CUBIC)
    return picture, cv2.resize(small.mask, SIZES[size][::-1], interpolation=cv2.INTER_NEAREST)


@pytest.fixture(scope="module")
def segment():
    return Segmenter()


@pytest.fixture
def fresh(tmp_path):
    return (tmp_path / f"out{i}" for i in itertools.count()).__next__


def write_set(folder, size):
    for i in range(FILES):
        picture, mask = (np.roll(pixels, 40 * i, 1) for pixels in scene(size))
        drawn.save(folder / "images" / f"{i}.jpg", picture)
        drawn.save(folder / "masks" / f"{i}.png", mask)
    (folder / "classes.txt").write_text("obstacle\nwater\nsky\n")
    return folder


def floor_of(folder, segment=None):
    """OpenCV decodes each file, and the bare network runs once for each picture."""
    paths, image = sorted(folder.rglob("*.[jp][pn]g")), None
    if segment:
        image = prepare(scene("odd")[0], segment.info)

    def work():
        for path in paths:
            cv2.imread(path, cv2.IMREAD_UNCHANGED)
            if segment and path.suffix == ".jpg":
                segment.pipeline.engine.run(image)

    return {"floor: decoding and the network" if segment else "floor: decoding": work}


def by_hand(segment, picture):
    """What people write round an engine. It has no superpixels, and no obstacles."""
    small = cv2.resize(picture, segment.info.size[::-1], interpolation=cv2.INTER_AREA)
    scores = segment.pipeline.engine.run(
        cv2.dnn.blobFromImage(small, 1 / 58, mean=(124, 116, 104))
    )[0]
    return cv2.resize(scores.transpose(1, 2, 0), picture.shape[1::-1]).argmax(2)


@pytest.mark.parametrize("size", SIZES)
def test_large_frame(race, segment, size):
    picture = scene(size)[0]
    race(lambda: segment(picture).mask, {"by hand": lambda: by_hand(segment, picture)}, 1)


def test_21_classes(race, tmp_path):
    info = ModelInfo("usvs-net-compact", classes=named_classes(["water", *"abcdefghijklmnopqrst"]))
    save_model(create_model(info.architecture, 21), replace(info, refine="safe"), tmp_path / "m")
    segment, picture = Segmenter(tmp_path / "m"), scene("1080p")[0]
    race(lambda: segment(picture).to_dict(), {"by hand": lambda: by_hand(segment, picture)}, 1)


@pytest.mark.parametrize("size", SIZES)
def test_record_with_scan(race, segment, size):
    result = segment(scene(size)[0], Camera(2, fov=90, pitch=3))
    floor = {"floor: one labelling": lambda: cv2.connectedComponentsWithStats(result.mask)}
    race(lambda: json.dumps(replace(result).to_dict()), floor, 1)


@pytest.mark.parametrize("size", ["odd", "4K"])
def test_predict_pictures(race, segment, tmp_path, fresh, size):
    folder = write_set(tmp_path / "set", size) / "images"
    race(lambda: predict(folder, fresh(), segment), floor_of(folder, segment), 0.5)


@pytest.mark.parametrize("overlays", [True, False], ids=["overlays", "masks"])
def test_predict_video(race, segment, tmp_path, fresh, overlays):
    frames = [np.roll(scene("1080p")[0], 12 * i, 1) for i in range(30)]
    video = drawn.write_video(tmp_path / "a.mp4", frames, 30)
    image = prepare(frames[0], segment.info)

    def floor():
        with av.open(video) as container:
            for frame in container.decode(video=0):
                frame.to_ndarray(format="rgb24"), segment.pipeline.engine.run(image)

    peers = {"floor: decoding and the network": floor}
    race(lambda: predict(video, fresh(), segment, overlays=overlays), peers, 0.5)


@pytest.mark.parametrize("curve", [False, True], ids=["plain", "curve"])
def test_evaluate(race, segment, tmp_path, curve):
    data = write_set(tmp_path, "1080p")
    race(lambda: evaluate(data, segment, curve=curve), floor_of(data, segment), 0.5 - 0.3 * curve)


def test_check(race, tmp_path):
    data = write_set(tmp_path, "1080p")
    race(lambda: check(data), floor_of(data), 0.5)


def test_convert(race, tmp_path, fresh):
    data = write_set(tmp_path / "set", "1080p")
    race(lambda: convert(data, fresh()), floor_of(data), 0.5)


def test_prelabel(race, segment, tmp_path, fresh):
    folder = write_set(tmp_path / "set", "1080p") / "images"
    race(
        lambda: prelabel(shutil.copytree(folder, fresh()), segment), floor_of(folder, segment), 0.5
    )

"""The workflows on inputs that they were not tuned to, each beside the work that it can't avoid."""

import json
import shutil
from dataclasses import replace

import cv2
import drawn
import numpy as np
import pytest
from inputs import SIZES, floor_of, floor_of_video, scene, write_set

from usvs_ext import Camera, Segmenter, predict
from usvs_ext.core.model_info import ModelInfo
from usvs_ext.data.labels import named_classes
from usvs_ext.evaluation.evaluate import evaluate
from usvs_ext.models import create_model, save_model
from usvs_ext.preparing.check import check
from usvs_ext.preparing.convert import convert
from usvs_ext.preparing.prelabel import prelabel

pytestmark = pytest.mark.usefixtures("on_cpu")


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
    race(lambda: predict(folder, fresh(), segment), floor_of(folder), 0.5)


@pytest.mark.parametrize("overlays", [True, False], ids=["overlays", "masks"])
def test_predict_video(race, segment, tmp_path, fresh, overlays):
    frames = [np.roll(scene("1080p")[0], 12 * i, 1) for i in range(30)]
    video = drawn.write_video(tmp_path / "a.mp4", frames, 30)
    peers = floor_of_video(video)
    race(lambda: predict(video, fresh(), segment, overlays=overlays), peers, 0.5)


@pytest.mark.parametrize("curve", [False, True], ids=["plain", "curve"])
def test_evaluate(race, segment, tmp_path, curve):
    data = write_set(tmp_path, "1080p")
    race(lambda: evaluate(data, segment, curve=curve), floor_of(data), 0.5 - 0.3 * curve)


def test_check(race, tmp_path):
    data = write_set(tmp_path, "1080p")
    race(lambda: check(data), floor_of(data, with_network=False), 0.5)


def test_convert(race, tmp_path, fresh):
    data = write_set(tmp_path / "set", "1080p")
    race(lambda: convert(data, fresh()), floor_of(data, with_network=False), 0.5)


def test_prelabel(race, segment, tmp_path, fresh):
    folder = write_set(tmp_path / "set", "1080p") / "images"
    race(lambda: prelabel(shutil.copytree(folder, fresh()), segment), floor_of(folder), 0.5)

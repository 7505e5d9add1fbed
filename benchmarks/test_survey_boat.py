"""A boat's own workflows on a cluttered sea, each beside the work that it can't avoid."""

import csv
import json
import struct
from functools import cache

import cv2
import drawn
import numpy as np
import pytest
from inputs import SIZES, floor_of, floor_of_video, scene, write_set
from pymavlink import mavutil
from pymavlink.dialects.v20 import common
from rosbags import rosbag2
from rosbags.typesys import Stores, get_typestore

from usvs_ext import Camera, Segmenter, evaluate, predict
from usvs_ext.evaluation.submission import write_submission
from usvs_ext.media.pictures import encode_jpeg
from usvs_ext.navigation.attitude_log import AttitudeLog
from usvs_ext.preparing.hull import propose_hull
from usvs_ext.runtime.levelling import estimate_attitude

pytestmark = pytest.mark.usefixtures("on_cpu")
CAMERA, FRAMES, BUOYS, SAMPLES = Camera(2, fov=90, pitch=3), 20, 40, 30_000


def hull_at(size):
    """A bow, and a rail that runs out from it."""
    height, width = SIZES[size]
    bow = np.int32([[0.3, 1], [0.5, 0.8], [0.7, 1]] * np.array([width, height]))
    hull = cv2.fillPoly(np.zeros((height, width), np.uint8), [bow], 255)
    return cv2.line(hull, bow[1], (0, round(0.9 * height)), 255, height // 100)


@cache
def frames_at(size):
    """Buoys go by and bob, behind a bow that stays put."""
    picture, (height, width) = scene(size)[0].copy(), SIZES[size]
    for x, y in np.random.default_rng(0).uniform((0, 0.55), (1, 0.8), (BUOYS, 2)):
        cv2.circle(picture, (round(x * width), round(y * height)), height // 90, (230, 70, 20), -1)
    is_hull = hull_at(size)[..., None] > 0
    moved = (
        np.roll(picture, (i % 5 * height // 200, i * width // 100), (0, 1)) for i in range(FRAMES)
    )
    return [np.where(is_hull, np.uint8(235), frame) for frame in moved]


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("overlays", [False, True], ids=["records", "overlays"])
def test_video_with_hull_scan_and_tracks(race, tmp_path, fresh, size, overlays):
    video = drawn.write_video(tmp_path / "a.mp4", frames_at(size), 30)
    segmenter = Segmenter(camera=CAMERA, hull=hull_at(size))
    race(
        lambda: predict(video, fresh(), segmenter, masks=False, overlays=overlays),
        floor_of_video(video),
        0.5 - 0.2 * overlays,
    )


def test_attitude_from_a_clip(race, tmp_path):
    video = drawn.write_video(tmp_path / "a.mp4", frames_at("1080p"), 30)
    segmenter = Segmenter(camera=CAMERA)
    race(lambda: estimate_attitude(video, segmenter), floor_of_video(video), 0.7)


def test_hull_from_a_clip(race, tmp_path, fresh, segment):
    video = drawn.write_video(tmp_path / "a.mp4", frames_at("1080p"), 30)
    race(
        lambda: propose_hull(video, fresh() / "hull.png", segment),
        floor_of_video(video),
        0.5,
    )


def test_bag(race, tmp_path, fresh, segment):
    store, kind = get_typestore(Stores.LATEST), "sensor_msgs/msg/CompressedImage"
    with rosbag2.Writer(tmp_path / "bag", version=9) as bag:
        topic = bag.add_connection("/bow", kind, typestore=store)
        for i, frame in enumerate(frames_at("odd"), 1):
            stamp = store.types["builtin_interfaces/msg/Time"](i, 0)
            header = store.types["std_msgs/msg/Header"](stamp, "bow")
            data = np.frombuffer(encode_jpeg(frame, 90), np.uint8)
            bag.write(topic, i, store.serialize_cdr(store.types[kind](header, "jpeg", data), kind))
            drawn.save(tmp_path / "pictures" / f"{i}.jpg", frame)
    race(
        lambda: predict(tmp_path / "bag", fresh(), segment, masks=False, overlays=False),
        floor_of(tmp_path / "pictures"),
        0.5,
    )


def test_attitude_table(race, tmp_path):
    path, rows = tmp_path / "a.csv", np.random.default_rng(0).normal(size=(SAMPLES, 4))
    rows[:, 0] = np.arange(SAMPLES) / 50
    np.savetxt(path, rows, "%.4f", ",", header="time,pitch,roll,heading", comments="")

    def by_hand():
        with path.open() as file:
            return np.array([[*map(float, row.values())] for row in csv.DictReader(file)])

    race(lambda: AttitudeLog.read(path), {"floor: csv.DictReader": by_hand}, 0.5)


def test_telemetry_log(race, tmp_path):
    """One message in ten is an attitude, as in a ground station's log."""
    codec, path = common.MAVLink(None, 1, 1), tmp_path / "a.tlog"
    attitude = codec.attitude_encode(0, 0.1, 0.1, 3, 0, 0, 0).pack(codec)
    other = codec.global_position_int_encode(*range(1, 10)).pack(codec)
    stamps = (struct.pack(">Q", 10**15 + 2000 * i) for i in range(SAMPLES))
    path.write_bytes(b"".join(t + (other if i % 10 else attitude) for i, t in enumerate(stamps)))

    def by_pymavlink():
        log = mavutil.mavlink_connection(str(path))
        found = [message.pitch for message in iter(lambda: log.recv_match(type="ATTITUDE"), None)]
        log.close()
        return found

    race(lambda: AttitudeLog.read(path), {"pymavlink's own reader": by_pymavlink}, 2)


def test_submission(race, tmp_path, fresh, segment):
    data = write_set(tmp_path / "set", "1080p")
    race(lambda: write_submission(data, fresh(), segment), floor_of(data / "images"), 0.5)


def test_evaluate_boxes(race, tmp_path, segment):
    images, boxes = [], []
    for i, frame in enumerate(frames_at("1080p")):
        drawn.save(tmp_path / "images" / f"{i}.jpg", frame)
        images.append({"id": i, "file_name": f"{i}.jpg", "width": 1920, "height": 1080})
        boxes += [{"image_id": i, "category_id": 1, "bbox": [x, 700, 30, 30]} for x in (9, 90, 900)]
    coco = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "buoy"}]}
    (tmp_path / "annotations").mkdir()
    (tmp_path / "annotations" / "instances_default.json").write_text(json.dumps(coco))
    race(lambda: evaluate(tmp_path, segment), floor_of(tmp_path), 0.5)

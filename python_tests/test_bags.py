"""ROS's images, and bags of every kind, with no ROS."""

import json
import math
from types import SimpleNamespace

import numpy as np
import pytest
from drawn import panning
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from usvs_ext import InputError
from usvs_ext.media.pictures import encode_jpeg, stretch
from usvs_ext.media.ros_messages import pixels_of
from usvs_ext.media.sources import find_sources

FRAMES, START = panning(40)[::10], 1_800_000_000


def write_bag(path, kind):
    store = get_typestore(Stores.ROS1_NOETIC if kind == "ros1" else Stores.LATEST)

    def new(name, *values):
        return store.types[name.replace("/", "/msg/")](*values)

    def messages(i):
        stamp = new("builtin_interfaces/Time", START, i * 200_000_000)
        header = new("std_msgs/Header", *[i] * (kind == "ros1"), stamp, "bow")
        bgr, jpeg = (
            FRAMES[i][..., ::-1].ravel(),
            np.frombuffer(encode_jpeg(FRAMES[i], 95), np.uint8),
        )
        half, still = math.radians(20 + i) / 2, (new("geometry_msgs/Vector3", 0, 0, 0), np.zeros(9))
        bow_down = new("geometry_msgs/Quaternion", 0, math.sin(half), 0, math.cos(half))
        yield "/raw", new("sensor_msgs/Image", header, 96, 128, "bgr8", 0, 384, bgr)
        yield "/jpeg", new("sensor_msgs/CompressedImage", header, "jpeg", jpeg)
        yield "/imu", new("sensor_msgs/Imu", header, bow_down, np.zeros(9), *still, *still)

    if kind == "ros1":
        writer, serialize = rosbag1.Writer(path), store.serialize_ros1
    else:
        plugin = rosbag2.StoragePlugin[kind.upper()]
        writer, serialize = (
            rosbag2.Writer(path, version=9, storage_plugin=plugin),
            store.serialize_cdr,
        )
    with writer:
        topics = {
            t: writer.add_connection(t, m.__msgtype__, typestore=store) for t, m in messages(0)
        }
        for i in range(len(FRAMES)):
            for topic, message in messages(i):
                writer.write(
                    topics[topic], (START + 5 + i) * 10**9, serialize(message, message.__msgtype__)
                )
    return path


@pytest.mark.parametrize(
    ("kind", "given"),
    [
        ("ros1", "a.bag"),
        ("sqlite3", "a"),
        ("sqlite3", "a/*.db3"),
        ("mcap", "a"),
        ("mcap", "a/*.mcap"),
    ],
)
def test_each_kind_of_bag_gives_its_images_at_their_stamps(tmp_path, kind, given):
    write_bag(tmp_path / given.partition("/")[0], kind)
    for topic, most in (("/raw", 0), ("jpeg", 3)):
        (source,), _ = find_sources(tmp_path.glob(given), topic)
        frames = list(source.frames())
        assert [frame.time for frame in frames] == pytest.approx([0, 0.2, 0.4, 0.6], abs=1e-5)
        assert np.abs(frames[2].pixels().astype(int) - FRAMES[2]).mean() <= most


def test_the_commands_read_a_bag_and_its_imu(tmp_path, usvs):
    bag = write_bag(tmp_path / "a", "mcap")
    status, _, errors = usvs("predict", bag, "--out", "-")
    assert (status, "choose one of /jpeg, /raw with --topic" in errors) == (2, True)
    camera = "--camera-height", 2, "--fov", 90, "--attitude", bag
    text = usvs("predict", bag, "--topic", "/raw", "--out", "-", *camera)[1]
    assert [json.loads(line)["attitude"]["pitch"] for line in text.splitlines()] == [20, 21, 22, 23]
    assert usvs("data", "frames", bag, "--topic", "/raw", "--out", tmp_path / "frames")[0] == 0
    assert (tmp_path / "frames" / "a_000000.jpg").exists()


@pytest.mark.parametrize("name", ["a.bag", "a.mcap", "a.db3"])
def test_a_file_that_is_no_bag(tmp_path, usvs, name):
    (tmp_path / name).write_bytes(b"not a bag" * 20)
    status, _, errors = usvs("predict", tmp_path / name, "--out", "-")
    assert (status, "damaged, or not a bag" in errors) == (2, True)


def image(encoding, rows, padding=3, is_bigendian=False):
    data = np.pad(rows.reshape(len(rows), -1).view(np.uint8), [(0, 0), (0, padding)])
    size = {"height": len(rows), "width": rows.shape[1], "step": data.shape[1]}
    return SimpleNamespace(
        encoding=encoding, data=data.tobytes(), is_bigendian=is_bigendian, **size
    )


def test_encodings():
    rgb = np.ascontiguousarray(FRAMES[0])
    deep = 7000 + 3 * rgb[..., 1].astype(np.uint16)
    assert np.array_equal(pixels_of(image("bgra8", rgb[..., [2, 1, 0, 0]].copy())), rgb)
    assert np.array_equal(pixels_of(image("mono16", deep.astype(">u2"), 2, True)), stretch(deep))
    red = np.tile(np.uint8([[200, 0], [0, 0]]), (4, 4))
    assert pixels_of(image("bayer_rggb8", red))[4, 4].tolist() == [200, 0, 0]
    with pytest.raises(InputError, match="not '32FC1'"):
        pixels_of(image("32FC1", rgb))
    with pytest.raises(InputError, match="doesn't fit"):
        pixels_of(image("rgba8", rgb))

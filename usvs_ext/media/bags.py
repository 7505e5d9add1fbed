"""ROS 1 and ROS 2 bags and MCAP files, read with no ROS installed."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from usvs_ext.core.errors import InputError, first_line
from usvs_ext.core.frame import Frame, Tilt
from usvs_ext.media.pictures import UInt8Array
from usvs_ext.media.ros_messages import pixels_of, seconds_of, tilt_of

IMAGES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
IMU = ("sensor_msgs/msg/Imu",)


def read_bag(path: Path, topic: str | None) -> Iterator[Frame]:
    """One topic's images, with their times from the first."""
    time, last_stamp, shape = 0.0, None, (1, 1, 3)
    for index, (stamp, message) in enumerate(_messages(path, IMAGES, topic, "--topic")):
        time += 0 if last_stamp is None else stamp - last_stamp
        if last_stamp is not None and stamp < last_stamp:
            raise InputError(f"{path}: the stamps of its images go back at image {index}")
        try:
            pixels, problem = pixels_of(message), None
        except InputError as error:
            if last_stamp is None:
                raise InputError(f"{path}: {error}") from error
            pixels, problem = np.zeros(shape, np.uint8), str(error)
        last_stamp, shape = stamp, pixels.shape
        yield Frame(partial(_shrunk, pixels), index, round(time, 6), problem=problem)


def first_image_time(path: Path, topic: str | None) -> float:
    """On the bag's own clock."""
    return next(_messages(path, IMAGES, topic, "--topic"))[0]


def read_imu(path: Path, topic: str | None) -> Iterator[tuple[float, Tilt]]:
    """Each reading that has an orientation, with its time."""
    has_any = False
    for time, message in _messages(path, IMU, topic, "--imu-topic"):
        if tilt := tilt_of(message):
            has_any = True
            yield time, tilt
    if not has_any:
        raise InputError(f"{path}: its IMU gives no orientation, which needs a filter to work out")


def count_images(path: Path, topic: str | None) -> int:
    """1 if the bag can't be read."""
    try:
        with _open(path) as bag:
            return sum(part.msgcount for part in _choose(bag, IMAGES, topic, "--topic")) or 1
    except InputError:
        return 1


def _messages(
    path: Path, kinds: tuple[str, ...], topic: str | None, option: str
) -> Iterator[tuple[float, Any]]:
    """With each one's stamp, or if it has none the time that it was recorded."""
    with _open(path) as bag:
        for connection, recorded, data in bag.messages(_choose(bag, kinds, topic, option)):
            message = bag.deserialize(data, connection.msgtype)
            yield seconds_of(message) or recorded / 1e9, message


def _choose(bag: AnyReader, kinds: tuple[str, ...], topic: str | None, option: str) -> list[Any]:
    found = [part for part in bag.connections if part.msgtype in kinds and part.msgcount]
    chosen = [part for part in found if topic is None or part.topic.strip("/") == topic.strip("/")]
    if len({part.topic for part in chosen}) != 1:
        names = ", ".join(sorted({part.topic for part in found}))
        raise InputError(
            f"choose one of {names} with {option}" if found else f"it has no {kinds[0]}"
        )
    return chosen


@contextmanager
def _open(path: Path) -> Iterator[AnyReader]:
    try:
        with AnyReader([path], default_typestore=get_typestore(Stores.LATEST)) as bag:
            yield bag
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except Exception as error:  # each of its formats and compressors has errors of its own
        raise InputError(f"{path}: damaged, or not a bag ({first_line(error)})") from error


def _shrunk(pixels: UInt8Array, longest: int | None = None) -> UInt8Array:
    scale = (longest or np.inf) / max(pixels.shape[:2])
    if scale >= 1:
        return pixels
    size = [max(1, round(side * scale)) for side in pixels.shape[1::-1]]
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)

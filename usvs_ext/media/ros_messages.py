"""ROS's images and IMU readings, whether rclpy or a bag gives them. Needs no ROS."""

import math
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from usvs_ext.core.errors import InputError
from usvs_ext.core.frame import Tilt
from usvs_ext.media.pictures import UInt8Array, check_size, decode_picture, stretch

ENCODINGS = {
    "rgb8": (3, None),
    "bgr8": (3, cv2.COLOR_BGR2RGB),
    "rgba8": (4, cv2.COLOR_RGBA2RGB),
    "bgra8": (4, cv2.COLOR_BGRA2RGB),
    "mono8": (1, cv2.COLOR_GRAY2RGB),
    "mono16": (2, None),
    **dict.fromkeys(("yuv422", "uyvy"), (2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), (2, cv2.COLOR_YUV2RGB_YUY2)),
    "bayer_rggb8": (1, cv2.COLOR_BayerRGGB2RGB),
    "bayer_bggr8": (1, cv2.COLOR_BayerBGGR2RGB),
    "bayer_gbrg8": (1, cv2.COLOR_BayerGBRG2RGB),
    "bayer_grbg8": (1, cv2.COLOR_BayerGRBG2RGB),
}
"""Each one's bytes in a pixel, and its conversion to RGB."""


def seconds_of(message: Any) -> float:
    """Its header's stamp."""
    return message.header.stamp.sec + message.header.stamp.nanosec / 1e9


def pixels_of(message: Any) -> UInt8Array:
    """An ``Image`` or a ``CompressedImage`` as RGB."""
    if hasattr(message, "format"):
        return decode_picture(bytes(message.data) or b"\0", Path("a compressed image"))
    if message.encoding not in ENCODINGS:
        raise InputError(f"we read {', '.join(ENCODINGS)} images, and not {message.encoding!r}")
    height, width, (depth, conversion) = message.height, message.width, ENCODINGS[message.encoding]
    check_size(height, width)
    data = np.frombuffer(message.data, np.uint8)
    if message.step < width * depth or len(data) != height * message.step:
        raise InputError("an image's data doesn't fit its size")
    rows = np.ascontiguousarray(data.reshape(height, -1)[:, : width * depth])
    if message.encoding == "mono16":
        return stretch(rows.view(">u2" if message.is_bigendian else "<u2"))
    pixels = rows.reshape(height, width, depth)
    try:
        return (
            pixels if conversion is None else np.asarray(cv2.cvtColor(pixels, conversion), np.uint8)
        )
    except cv2.error as error:
        raise InputError(f"a {message.encoding} image can't be {width}x{height}") from error


def tilt_of(imu: Any) -> Tilt | None:
    """The boat's attitude, from an ``Imu`` whose axes are the boat's. None if it gives none."""
    x, y, z, w = (getattr(imu.orientation, axis) for axis in "xyzw")
    if imu.orientation_covariance[0] == -1 or not 0.9 < x * x + y * y + z * z + w * w < 1.1:
        return None
    up_ahead, up_port, up = 2 * (x * z - w * y), 2 * (y * z + w * x), w * w - x * x - y * y + z * z
    pitch, roll = math.atan2(-up_ahead, math.hypot(up_port, up)), math.atan2(up_port, up)
    heading = math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
    return Tilt(math.degrees(pitch), math.degrees(roll), True, math.degrees(heading))

"""Reading a lens from the files that OpenCV, ROS, Kalibr and MATLAB write."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from usvs_ext.core.errors import DAMAGE, InputError
from usvs_ext.core.files import read_text
from usvs_ext.core.plain_yaml import PlainLoader
from usvs_ext.navigation.lens import Lens

MAX_BYTES = 4 << 20
MATRIX = ("cameramatrix", "k", "mtx", "intrinsicmatrix")
DISTORTION = (
    *("d", "dist", "distcoeff", "distcoeffs", "distcoefs"),
    *("distortion", "distortioncoeffs", "distortioncoefficients"),
)
"""Keys, in lower case and without their underscores."""
PLAIN_MODELS, FISHEYE_MODELS = (
    ("plumb_bob", "rational_polynomial", "radtan"),
    ("equidistant", "fisheye"),
)

Fields = dict[str, Any]


def read_calibration(path: Path) -> Lens:
    """YAML, XML or JSON. Whatever might be a part of the lens that we don't read is refused."""
    text = read_text(path, MAX_BYTES).strip()
    try:
        return _lens(_one_camera(_parse(text)))
    except (*DAMAGE, SyntaxError, yaml.YAMLError) as error:
        raise InputError(f"{path} is not a camera calibration that we can use: {error}") from error


def lens_of_camera_info(info: Any) -> Lens:
    """From ROS's message."""
    fields = {"k": list(info.k), "d": list(info.d), "distortionmodel": info.distortion_model}
    try:
        return _lens(fields | {"resolution": [info.width, info.height]})
    except ValueError as error:
        raise InputError(f"the CameraInfo is no calibration ({error}): give --fov") from error


def _lens(fields: Fields) -> Lens:
    (focal, centre), size = _focal_and_centre(fields), _size(fields)
    distortion, fisheye = _distortion(fields)
    if not (min(*focal, *size) > 0 and np.isfinite([*focal, *centre, *distortion]).all()):
        raise ValueError("its focal lengths and size must be above 0, and all of it finite")
    return Lens(focal, centre, size, distortion, fisheye)


def _parse(text: str) -> Fields:
    if text.startswith("<"):
        from xml.etree.ElementTree import fromstring

        nodes = fromstring(text)
        if len({node.tag for node in nodes}) < len(nodes):
            raise ValueError("a key is given twice")
        return {node.tag: node.findtext("data") or node.text for node in nodes}
    # Neither OpenCV's first line nor its comments in JSON are YAML.
    text = re.sub(r"\A%YAML.*", "", text).replace("\t", " ")
    text = re.sub(r"(?m)(^|(?<=[ ,]))//.*$", "", text) if text.startswith("{") else text
    fields = next(yaml.load_all(text, PlainLoader), None)  # `ros2 topic echo` gives a stream
    return fields if isinstance(fields, dict) else {}


def _one_camera(fields: Fields) -> Fields:
    """Kalibr lists cameras as cam0, cam1 and so on."""
    cameras = [key for key in fields if re.fullmatch(r"cam\d+", key)]
    if len(cameras) > 1:
        raise ValueError(f"it holds the cameras {', '.join(cameras)}: keep only the one in use")
    fields = fields[cameras[0]] if cameras else fields
    return {key.lower().replace("_", ""): value for key, value in fields.items()}


def _focal_and_centre(fields: Fields) -> tuple[tuple[float, float], tuple[float, float]]:
    if intrinsics := _numbers(fields, "intrinsics"):
        if (model := fields.get("cameramodel", "pinhole")) != "pinhole":
            raise ValueError(f"the camera model {model!r} is not supported")
        fx, fy, cx, cy = intrinsics
        return (fx, fy), (cx, cy)
    if not (values := _numbers(fields, *MATRIX)):
        raise ValueError("it has no camera_matrix")
    matrix = np.reshape(values, (3, 3))
    if matrix[2, :2].any() and not matrix[:2, 2].any():
        matrix = matrix.T - [[0, 0, 1], [0, 0, 1], [0, 0, 0]]  # MATLAB's, whose pixels start at 1
    if matrix[2].tolist() != [0, 0, 1]:
        raise ValueError("its camera_matrix must end in the row 0, 0, 1")
    (fx, _, cx), (_, fy, cy) = matrix[:2].tolist()
    return (fx, fy), (cx, cy)


def _size(fields: Fields) -> tuple[int, int]:
    sides = _numbers(fields, "imagewidth", "width") + _numbers(fields, "imageheight", "height")
    sides = sides or _numbers(fields, "resolution")
    if len(sides) != 2:
        raise ValueError("add the image_width and image_height that it was made at")
    return int(sides[1]), int(sides[0])


def _distortion(fields: Fields) -> tuple[tuple[float, ...], bool]:
    """The coefficients, and whether they are a fisheye's."""
    values = _numbers(fields, *DISTORTION)
    unread = [key for key in fields if re.search(r"dist(?!ortionmodel)|coef|^[kp]\d$", key)]
    if unread and not values:
        raise ValueError(f"we don't read {unread[0]}: give OpenCV's as distortion_coefficients")
    values, model = values or [0] * 4, fields.get("distortionmodel") or "plumb_bob"
    fisheye = model in FISHEYE_MODELS or fields.get("fisheyemodel") == "1"
    if not fisheye and model not in (*PLAIN_MODELS, "none"):
        raise ValueError(f"the distortion model {model!r} is not supported")
    if len(values) not in ((4,) if fisheye else (4, 5, 8, 12, 14)):
        raise ValueError(f"it has {len(values)} distortion coefficients")
    if len(values) == 4 and any(values) and not fields.keys() & {"distortionmodel", "fisheyemodel"}:
        raise ValueError(
            "four coefficients may be a fisheye's or a plain lens's: add `distortion_model: "
            "equidistant` for a fisheye, or `distortion_model: plumb_bob`"
        )
    return tuple(values), fisheye


def _numbers(fields: Fields, *keys: str) -> list[float]:
    """Those under the first of the keys that is there, in one row."""
    value: Any = next((fields[key] for key in keys if key in fields), [])
    value = value["data"] if isinstance(value, dict) else value
    rows = value.split() if isinstance(value, str) else value
    return [float(x) for row in rows for x in (row if isinstance(row, list) else [row])]

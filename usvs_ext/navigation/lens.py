"""A camera's optics: between pixels and rays, whose axes are x right, y down and z ahead."""

import math
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import yaml
from numpy.typing import NDArray

from usvs_ext.errors import DAMAGE, InputError
from usvs_ext.files import read_text
from usvs_ext.media.pictures import same_shape
from usvs_ext.plain_yaml import PlainLoader

Points = NDArray[np.float64]
MAX_BYTES = 4 << 20
NAMES = {
    "matrix": ("camera_matrix", "cameramatrix", "k", "mtx"),
    "distortion": (
        "distortion_coefficients",
        "dist_coeffs",
        "dist_coeff",
        "distcoeffs",
        "d",
        "dist",
    ),
    "height": ("image_height", "height"),
    "width": ("image_width", "width"),
}
UNTIL_SETTLED = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 60, 1e-4)


@dataclass(frozen=True)
class Lens:
    """Focal lengths and centre as (x, y) in pixels, for frames of ``size``, (height, width)."""

    focal: tuple[float, float]
    centre: tuple[float, float]
    size: tuple[int, int]
    distortion: tuple[float, ...] = (0, 0, 0, 0)
    fisheye: bool = False

    @classmethod
    def pinhole(cls, degrees_across: float, height: int, width: int) -> "Lens":
        """An ideal lens with square pixels."""
        focal = width / 2 / math.tan(math.radians(degrees_across) / 2)
        return cls((focal, focal), ((width - 1) / 2, (height - 1) / 2), (height, width))

    def at(self, height: int, width: int) -> "Lens":
        """The same lens for frames scaled to this size."""
        if not same_shape(self.size, (height, width)):
            made_for = "{1}x{0}".format(*self.size)
            raise InputError(f"the calibration is for {made_for} frames, not {width}x{height}")
        scale = np.divide((width, height), self.size[::-1])
        focal, centre = scale * self.focal, scale * np.add(self.centre, 0.5) - 0.5
        return replace(self, focal=tuple(focal), centre=tuple(centre), size=(height, width))

    def rays(self, pixels: Points) -> Points:
        """(N, 2) pixels as (N, 3) rays with z = 1."""
        given = pixels.reshape(-1, 1, 2).astype(np.float64), *self._arrays()
        if self.fisheye:
            flat = cv2.fisheye.undistortPoints(*given)
        else:  # OpenCV 5 dropped the first name, and gave its criteria to the second
            undistort: Any = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
            flat = undistort(*given, R=None, P=None, criteria=UNTIL_SETTLED)
        return np.column_stack([flat.reshape(-1, 2), np.ones(len(pixels))])

    def pixels(self, rays: Points) -> Points:
        """(N, 3) rays as (N, 2) pixels. A ray that the lens can't show gives NaN."""
        flat = rays[:, :2] / rays[:, 2:].clip(1e-9)
        found = flat * self.focal + self.centre
        shown = rays[:, 2] > 0.05
        if self.fisheye or any(self.distortion):
            project: Any = cv2.fisheye.projectPoints if self.fisheye else cv2.projectPoints
            still = np.zeros(3)
            found = project(rays[:, None].copy(), still, still, *self._arrays())[0].reshape(-1, 2)
            # Outside the view a distortion's polynomial may fold back into the frame.
            shown &= np.abs(self.rays(found)[:, :2] - flat).max(1) < 0.02
        return np.where(shown[:, None], found, np.nan)

    def _arrays(self) -> tuple[Points, Points]:
        (fx, fy), (cx, cy) = self.focal, self.centre
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1.0]]), np.array(self.distortion, float)


def read_calibration(path: Path) -> Lens:
    """An OpenCV calibration in YAML, XML or JSON, or a ROS one in YAML."""
    text = read_text(path, MAX_BYTES).strip()
    try:
        fields = {key.lower(): value for key, value in _parse(text).items()}
        matrix, distortion, height, width = (
            next((_numbers(fields[name]) for name in names if name in fields), None)
            for names in NAMES.values()
        )
        if matrix is None:
            raise ValueError("it has no camera_matrix")
        fx, _, cx, _, fy, cy, _, _, _ = matrix
        model = fields.get("distortion_model") or "plumb_bob"
        fisheye = model in ("equidistant", "fisheye") or fields.get("fisheye_model") == "1"
        distortion = distortion or [0] * 4
        if not fisheye and model not in ("plumb_bob", "rational_polynomial"):
            raise ValueError(f"the distortion model {model!r} is not supported")
        if len(distortion) not in ((4,) if fisheye else (4, 5, 8, 12, 14)):
            raise ValueError(f"it has {len(distortion)} distortion coefficients")
        stated = fields.keys() & {"distortion_model", "fisheye_model"}
        if len(distortion) == 4 and any(distortion) and not stated:
            raise ValueError(
                "four coefficients may be a fisheye's or a plain lens's: add `distortion_model: "
                "equidistant` for a fisheye, or `distortion_model: plumb_bob`"
            )
        if not (height and width):
            raise ValueError("add the image_width and image_height that it was made at")
        size = int(height[0]), int(width[0])
        if not (min(fx, fy, *size) > 0 and np.isfinite(matrix + distortion).all()):
            raise ValueError("its focal lengths and size must be above 0, and all of it finite")
    except (*DAMAGE, SyntaxError, yaml.YAMLError) as error:
        raise InputError(f"{path} is not a camera calibration that we can use: {error}") from error
    return Lens((fx, fy), (cx, cy), size, tuple(distortion), fisheye)


def _parse(text: str) -> dict[str, Any]:
    if text.startswith("<"):
        from xml.etree.ElementTree import fromstring

        return {node.tag: node.findtext("data") or node.text for node in fromstring(text)}
    # OpenCV's first line is not valid YAML, and `ros2 topic echo` gives a stream of documents.
    fields = next(
        yaml.load_all(re.sub(r"\A%YAML.*", "", text).replace("\t", " "), PlainLoader), None
    )
    return fields if isinstance(fields, dict) else {}


def _numbers(value: Any) -> list[float]:
    value = value["data"] if isinstance(value, dict) else value
    rows = value.split() if isinstance(value, str) else value
    return [float(x) for row in rows for x in (row if isinstance(row, list) else [row])]

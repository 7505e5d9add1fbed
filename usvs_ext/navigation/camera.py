"""Where a pixel lies on flat water, seen from a known height and attitude.

Axes follow ROS: x ahead, y to port, z up. Bearings are radians, positive to port.
"""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from usvs_ext.errors import InputError
from usvs_ext.files import PathLike
from usvs_ext.navigation.lens import Lens, Points, read_calibration

MASK_ROWS = 384
"""A waterline is trusted to one part in this many of the frame's height, or to a pixel."""
STEEPEST = 80
FIXED_TOLERANCE, MEASURED_TOLERANCE = 2.0, 0.5
LIMITS = {
    "height": (0.01, 1000),
    "fov": (5, 170),
    "pitch": (-STEEPEST, STEEPEST),
    "roll": (-STEEPEST, STEEPEST),
    "tolerance": (0, 10),
}
_OPTICAL_TO_BODY = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0.0]])


@dataclass(frozen=True)
class Camera:
    """A camera ``height`` metres above the water, with a ``calibration`` file or else a ``fov``.

    Angles are degrees. ``fov`` is across the frame. ``pitch`` is positive looking down, ``roll``
    with the right side down, and ``tolerance`` is how far off the tilt that they make may be:
    by default 2°, as a boat rocks, and 0.5° for a measured attitude that is given to ``tilted``.
    """

    height: float
    fov: float | None = field(default=None, kw_only=True)
    calibration: PathLike | Lens | None = field(default=None, kw_only=True)
    pitch: float = field(default=0, kw_only=True)
    roll: float = field(default=0, kw_only=True)
    tolerance: float | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if (self.fov is None) == (self.calibration is None):
            raise InputError("a camera needs either a field of view or a calibration file")
        for name, (low, high) in LIMITS.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                unit = "metres" if name == "height" else "degrees"
                raise InputError(f"the camera's {name} must be {low} to {high} {unit}, got {value}")
        if not isinstance(self.calibration, Lens | None):
            lens = read_calibration(Path(self.calibration).expanduser())
            object.__setattr__(self, "calibration", lens)

    def tilted(self, pitch: float, roll: float) -> "Camera":
        """The same camera at a measured attitude."""
        tolerance = MEASURED_TOLERANCE if self.tolerance is None else self.tolerance
        return replace(self, pitch=pitch, roll=roll, tolerance=tolerance)

    def view(self, height: int, width: int) -> "View":
        """The geometry of frames of this size, if the calibration is for them."""
        if isinstance(self.calibration, Lens):
            return View(self, self.calibration.at(height, width))
        return View(self, Lens.pinhole(self.fov or 0, height, width))


@dataclass(frozen=True)
class View:
    """A camera, and its lens at one frame size. A dip is an angle below the horizon."""

    camera: Camera
    lens: Lens

    @property
    def slack(self) -> float:
        """How far off a dip may be, from the attitude and from the mask."""
        pixels = max(1, self.lens.size[0] / MASK_ROWS)
        tolerance = FIXED_TOLERANCE if self.camera.tolerance is None else self.camera.tolerance
        return math.radians(tolerance) + pixels / self.lens.focal[1]

    def angles(self, pixels: Points) -> tuple[Points, Points]:
        """The bearings and dips of (N, 2) pixels."""
        if not len(pixels):
            return np.zeros(0), np.zeros(0)
        x, y, z = self._to_level() @ self.lens.rays(pixels).T
        return np.arctan2(y, x), np.arctan2(-z, np.hypot(x, y))

    def pixels(self, bearings: Points, dips: Points) -> Points:
        """The inverse of ``angles``."""
        flat = np.cos(dips)
        level = np.column_stack([flat * np.cos(bearings), flat * np.sin(bearings), -np.sin(dips)])
        return self.lens.pixels(level @ self._to_level())

    def distance(self, dips: Points | float) -> Points:
        """Metres along the water. It is infinite at and above the horizon."""
        with np.errstate(divide="ignore"):
            return self.camera.height / np.tan(np.clip(dips, 0, math.pi / 2) + 0.0)

    def _to_level(self) -> Points:
        pitch, roll = math.radians(self.camera.pitch), math.radians(self.camera.roll)
        (c, s), (cr, sr) = (math.cos(pitch), math.sin(pitch)), (math.cos(roll), math.sin(roll))
        nod = np.array([[c, 0, s], [0, 1, 0], [-s, 0, c]])
        return nod @ np.array([[1, 0, 0], [0, cr, -sr], [0, sr, cr]]) @ _OPTICAL_TO_BODY

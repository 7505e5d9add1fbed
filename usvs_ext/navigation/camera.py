"""Where a pixel lies on flat water, seen from a known height and attitude.

Axes follow ROS: x ahead, y to port, z up. Bearings are radians, positive to port.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from usvs_ext.core.errors import InputError
from usvs_ext.core.files import PathLike, user_path
from usvs_ext.navigation.calibration import read_calibration
from usvs_ext.navigation.lens import Lens, Points

MASK_ROWS = 384
"""A waterline is trusted to one part in this many of the frame's height, or to a pixel."""
STEEPEST = 80
FIXED_TOLERANCE, MEASURED_TOLERANCE = 2.0, 0.5
LIMITS = {
    "height": (0.01, 1000),
    "fov": (5, 170),
    "pitch": (-STEEPEST, STEEPEST),
    "roll": (-STEEPEST, STEEPEST),
    "yaw": (-180, 180),
    "tolerance": (0, 10),
}
FURTHEST_MOUNT = 500
OPTICAL_TO_BODY = np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0.0]])


@dataclass(frozen=True)
class Camera:
    """A camera over flat water, with a ``calibration`` or else a ``fov``. Angles are degrees.

    Args:
        height: Metres above the water.
        fov: Across the frame.
        calibration: A lens's file from OpenCV, ROS, Kalibr or MATLAB.
        pitch: Positive looking down.
        roll: Positive with the right side down.
        tolerance: How far off the tilt may be: by default 2°, as a boat rocks, and 0.5° for a
            measured attitude that is given to ``tilted``.
        yaw: From the bow, positive to port.
        position: Metres ahead of the boat's centre, and to port.

    Raises:
        InputError: If a value is out of range, or the calibration can't be read.
    """

    height: float
    fov: float | None = field(default=None, kw_only=True)
    calibration: PathLike | Lens | None = field(default=None, kw_only=True)
    pitch: float = field(default=0, kw_only=True)
    roll: float = field(default=0, kw_only=True)
    tolerance: float | None = field(default=None, kw_only=True)
    yaw: float = field(default=0, kw_only=True)
    position: tuple[float, float] = field(default=(0, 0), kw_only=True)

    def __post_init__(self) -> None:
        if (self.fov is None) == (self.calibration is None):
            raise InputError("a camera needs either a field of view or a calibration file")
        for name, (low, high) in LIMITS.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                unit = "metres" if name == "height" else "degrees"
                raise InputError(f"the camera's {name} must be {low} to {high} {unit}, got {value}")
        if len(self.position) != 2 or not all(abs(x) <= FURTHEST_MOUNT for x in self.position):
            raise InputError(
                f"the camera's position must be two distances of up to {FURTHEST_MOUNT} metres"
            )
        object.__setattr__(self, "position", tuple(self.position))
        if not isinstance(self.calibration, Lens | None):
            lens = read_calibration(user_path(self.calibration))
            object.__setattr__(self, "calibration", lens)

    def tilted(self, pitch: float, roll: float) -> "Camera":
        """The same camera at a measured attitude."""
        tolerance = MEASURED_TOLERANCE if self.tolerance is None else self.tolerance
        return replace(self, pitch=pitch, roll=roll, tolerance=tolerance)

    def aboard(self, pitch: float, roll: float) -> "Camera":
        """The same camera, mounted as it is, when the boat has this measured attitude."""
        boat = _rotation(pitch, roll)
        turned = boat @ _rotation(self.pitch, self.roll, self.yaw)
        ahead, port, height = (boat @ [*self.position, self.height]).tolist()
        sines = [turned[1, 0], -turned[2, 0], turned[2, 1]]
        cosines = [turned[0, 0], math.hypot(*turned[2, 1:]), turned[2, 2]]
        yaw, pitch, roll = np.degrees(np.arctan2(sines, cosines)).tolist()
        return replace(self.tilted(pitch, roll), height=height, yaw=yaw, position=(ahead, port))

    @property
    def tilt_tolerance(self) -> float:
        """``tolerance``, or its default."""
        return FIXED_TOLERANCE if self.tolerance is None else self.tolerance

    def view(self, height: int, width: int) -> "View":
        """The geometry of frames of this size, if the calibration is for them."""
        if isinstance(self.calibration, Lens):
            return View(self, self.calibration.at(height, width))
        return View(self, Lens.pinhole(self.fov or 0, height, width))


@dataclass(frozen=True)
class View:
    """A camera, and its lens at one frame size. A dip is an angle below the horizon.

    Its bearings are from the camera's own heading.
    """

    camera: Camera
    lens: Lens

    @cached_property
    def mask_slack(self) -> float:
        """How far off an angle may be, from the mask alone."""
        return max(1, self.lens.size[0] / MASK_ROWS) / self.lens.focal[1]

    @cached_property
    def slack(self) -> float:
        """How far off a dip may be, from the attitude and from the mask."""
        return math.radians(self.camera.tilt_tolerance) + self.mask_slack

    def bearing_slack(self, dips: Points) -> Points:
        """The same for a bearing. A tilt swings what is below the camera about, and its heading."""
        steep = np.minimum(dips + self.slack, math.radians(STEEPEST))
        swing = np.tan(steep) + math.tan(math.radians(abs(self.camera.pitch)))
        return (self.slack - self.mask_slack) * swing + self.mask_slack / np.cos(steep)

    def angles(self, pixels: Points) -> tuple[Points, Points]:
        """The bearings and dips of (N, 2) pixels."""
        return _angles(self._to_level @ self.lens.rays(pixels).T)

    def angles_on_water(self, pixels: Points) -> tuple[Points, Points]:
        """The same for only those that are surely below the horizon."""
        rays = self.lens.rays(pixels)
        bearings, dips = _angles(self._to_level @ rays[rays @ self._to_level[2] < 0].T)
        return bearings[dips > self.slack], dips[dips > self.slack]

    def pixels(self, bearings: Points, dips: Points) -> Points:
        """The inverse of ``angles``."""
        flat = np.cos(dips)
        level = np.column_stack([flat * np.cos(bearings), flat * np.sin(bearings), -np.sin(dips)])
        return self.lens.pixels(level @ self._to_level)

    def from_bow(self, bearing: float) -> float:
        """One of its bearings as the boat has it, within ±π."""
        return math.remainder(bearing + math.radians(self.camera.yaw), math.tau)

    def distance(self, dips: Points | float) -> Points:
        """Metres along the water. It is infinite at and above the horizon."""
        with np.errstate(divide="ignore"):
            return self.camera.height / np.tan(np.clip(dips, 0, math.pi / 2) + 0.0)

    @cached_property
    def _to_level(self) -> Points:
        return _rotation(self.camera.pitch, self.camera.roll) @ OPTICAL_TO_BODY


def _angles(level_rays: Points) -> tuple[Points, Points]:
    x, y, z = level_rays
    return np.arctan2(y, x), np.arctan2(-z, np.sqrt(x * x + y * y))


def _rotation(pitch: float, roll: float, yaw: float = 0) -> Points:
    """From a body's own axes to those that it is turned in: by roll, then pitch, then yaw."""
    (cp, sp), (cr, sr), (cy, sy) = (
        (math.cos(angle), math.sin(angle)) for angle in map(math.radians, (pitch, roll, yaw))
    )
    turn = np.array([[cy, -sy, 0], [sy, cy, 0], [0, 0, 1]])
    return turn @ [[cp, 0, sp], [0, 1, 0], [-sp, 0, cp]] @ [[1, 0, 0], [0, cr, -sr], [0, sr, cr]]

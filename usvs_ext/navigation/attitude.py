"""Which attitude a frame's ranges rest on, once the picture has had its say."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from usvs_ext.navigation.camera import MEASURED_TOLERANCE, STEEPEST, Camera
from usvs_ext.navigation.horizon import Horizon

SHORE_DIP = 3.0
"""With the given attitude disproved and no horizon, the furthest water is taken to lie this many
degrees down, give or take as many. Ranges then hold if it is ten camera heights away or more."""


@dataclass(frozen=True)
class Attitude:
    """The ``camera`` at the attitude that was used."""

    camera: Camera
    source: Literal["given", "horizon", "shore"]
    problem: str | None = None
    """How the picture contradicts the given attitude, if it does."""

    def to_dict(self) -> dict[str, Any]:
        camera = self.camera
        angles = {"pitch": camera.pitch, "roll": camera.roll, "tolerance": camera.tilt_tolerance}
        rounded = {name: round(angle, 2) for name, angle in angles.items()}
        return rounded | {"source": self.source, "problem": self.problem}


def check_attitude(given: Camera, horizon: Horizon | None) -> Attitude:
    """Where the picture and the given attitude disagree, the one with shorter ranges is used."""
    if horizon is None:
        return Attitude(given, "given")
    tolerance, rise = given.tilt_tolerance, horizon.rise(given.pitch, given.roll)
    stated = f"pitch {given.pitch:.1f} and roll {given.roll:.1f}, within {tolerance:g} degrees"
    apart = horizon.angle_from(given.pitch, given.roll)
    if apart is not None and horizon.pitch is not None and horizon.roll is not None:
        problem = None
        if apart > tolerance + MEASURED_TOLERANCE:
            shown = f"pitch {horizon.pitch:.1f} and roll {horizon.roll:.1f}"
            problem = f"the horizon gives {shown}, which contradicts {stated}"
        is_tighter = not problem and tolerance > MEASURED_TOLERANCE
        if is_tighter or rise > tolerance:
            return Attitude(
                _at(given, horizon.pitch, horizon.roll, MEASURED_TOLERANCE), "horizon", problem
            )
        return Attitude(given, "given", problem)
    if rise <= tolerance + horizon.margin:
        return Attitude(given, "given")
    least = horizon.least_pitch(given.roll)
    problem = f"the water needs a pitch of {least:.1f} or more, which contradicts {stated}"
    return Attitude(
        _at(given, least + SHORE_DIP, given.roll, max(SHORE_DIP, tolerance)), "shore", problem
    )


def _at(camera: Camera, pitch: float, roll: float, tolerance: float) -> Camera:
    pitch, roll = (max(-STEEPEST, min(STEEPEST, angle)) for angle in (pitch, roll))
    return replace(camera, pitch=pitch, roll=roll, tolerance=tolerance)

"""What every source gives: frames, and word of the gaps between them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

STALE_SECONDS = 1.0
"""A live frame this old says nothing of the water now. No new one for this long is a stall."""


class Tilt(NamedTuple):
    """A measured attitude in degrees, positive looking down and with the right side down."""

    pitch: float
    roll: float
    of_boat: bool = False
    """Whether it is the boat's, to which the camera's mount must be added."""
    heading: float | None = None
    """The boat's, positive to port, from any fixed direction."""


@dataclass(frozen=True)
class Frame:
    """One picture from a source."""

    pixels: Callable[..., NDArray[np.uint8]]
    """Gives it as upright RGB. Frames that are passed over are never converted."""
    index: int | None = None
    time: float | None = None
    """Seconds from a video's first frame, or for a live one Unix seconds."""
    taken: float | None = None
    """For a live one, that moment on ``time.monotonic``, which no setting of the clock moves."""
    tilt: Tilt | None = None
    problem: str | None = None
    """Why it can't be trusted, if it can't."""


@dataclass(frozen=True)
class Gap:
    """No frame, and why: ``connecting``, ``stalled``, ``disconnected``, or a file's ``error``."""

    status: str
    problem: str

"""What was seen in one frame."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from usvs_ext.media.masks import with_role
from usvs_ext.media.pictures import Pixels
from usvs_ext.media.sheets import tint
from usvs_ext.model_info import ClassInfo

FORMAT_VERSION = 1
BOXED_SHARE = 0.01
"""An overlay draws a box round each obstacle that covers less of the frame than this."""


@dataclass(frozen=True)
class Obstacle:
    """One 8-connected piece of obstacle. The shore is one too."""

    box: tuple[int, int, int, int]
    """Left, top, right and bottom in pixels; right and bottom are exclusive."""
    area: int


@dataclass(frozen=True, eq=False)
class Result:
    """A frame's mask and what follows from it."""

    image: Pixels = field(repr=False)
    """The upright RGB frame."""
    mask: Pixels = field(repr=False)
    """(H, W) ids into ``classes``. It is 255, unknown, all over an unusable frame."""
    classes: Sequence[ClassInfo]
    problem: str | None = None
    """Why the frame is unusable, if it is."""

    @property
    def status(self) -> str:
        """``"ok"``, or ``"unusable"``, in which case no obstacles does not mean clear water."""
        return "unusable" if self.problem else "ok"

    @cached_property
    def obstacles(self) -> list[Obstacle]:
        """Every obstacle, however small, largest first."""
        stats = cv2.connectedComponentsWithStats(
            with_role(self.mask, self.classes, "obstacle"), connectivity=8
        )[2]
        found = [Obstacle((x, y, x + w, y + h), area) for x, y, w, h, area in stats[1:].tolist()]
        return sorted(found, key=lambda obstacle: -obstacle.area)

    @cached_property
    def water_edge(self) -> NDArray[np.int32]:
        """For each column, the top row of the water that runs unbroken from the bottom.

        It is the frame's height where the bottom pixel is not water.
        """
        blocked = with_role(self.mask, self.classes, "water")[::-1] == 0
        height = len(blocked)
        return np.where(blocked.any(0), height - blocked.argmax(0), 0).astype(np.int32)

    def overlay(self, opacity: float = 0.4) -> Pixels:
        """The RGB frame tinted by class, with boxes round the small obstacles."""
        picture = tint(self.image, self.mask, self.classes, opacity)
        line = max(1, round(max(self.mask.shape) / 700))
        for obstacle in self.obstacles:
            if obstacle.area < BOXED_SHARE * self.mask.size:
                left, top, right, bottom = np.add(obstacle.box, np.multiply(line, [-3, -3, 2, 2]))
                cv2.rectangle(picture, (left, top), (right, bottom), (255, 40, 40), line)
        if self.problem:
            font = cv2.FONT_HERSHEY_SIMPLEX
            cv2.putText(picture, "UNUSABLE", (8 * line, 28 * line), font, line, (255, 40, 40), line)
        return np.asarray(picture, np.uint8)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the pixels, ready for ``json.dumps``."""
        shares = {
            c.name: round(np.count_nonzero(self.mask == i) / self.mask.size, 6)
            for i, c in enumerate(self.classes)
        }
        return {
            "format_version": FORMAT_VERSION,
            "status": self.status,
            "problem": self.problem,
            "height": self.mask.shape[0],
            "width": self.mask.shape[1],
            "shares": shares,
            "obstacles": [asdict(obstacle) for obstacle in self.obstacles],
            "water_edge": self.water_edge.tolist(),
        }

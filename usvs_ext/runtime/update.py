"""What the loop gives for each frame, and for each gap."""

import time
from dataclasses import dataclass, field, replace
from typing import Any

from usvs_ext.core.frame import STALE_SECONDS
from usvs_ext.inference.result import FORMAT_VERSION, Result

TOO_LATE = f"the newest result is over {STALE_SECONDS:g} s old"


@dataclass(eq=False)
class Origin:
    """The file or camera that frames come from."""

    source: str
    """As records name it, without a password."""
    name: str = "live"
    """The relative path, without suffix, of its masks and overlays."""
    is_live: bool = False
    abandoned: bool = False
    """Set by the loop, once the rest of a file is of no use."""


@dataclass(frozen=True)
class Update:
    """A frame's result, or word that there is none."""

    origin: Origin = field(repr=False)
    status: str
    """``ok`` or ``unusable``; or with no result, the status of a ``Gap``."""
    problem: str | None
    time: float | None = None
    """The frame's, or when a live outage was reported."""
    frame: int | None = None
    """Counts the frames received, so a gap shows how many were passed over."""
    result: Result | None = None
    delay: float | None = None
    """For a live frame, the seconds from ``time`` until this was made."""
    taken: float | None = field(default=None, repr=False)

    @property
    def source(self) -> str:
        return self.origin.source

    @classmethod
    def without_frame(cls, origin: Origin, status: str, problem: str) -> "Update":
        return cls(origin, status, problem, round(time.time(), 4) if origin.is_live else None)

    def as_of_now(self) -> "Update":
        """With its ``delay`` up to date. A result that has grown old gives way to a stall."""
        if self.taken is None:
            return self
        delay = time.monotonic() - self.taken
        if delay > STALE_SECONDS:
            return self.without_frame(self.origin, "stalled", TOO_LATE)
        return replace(self, delay=round(delay, 4))

    def describe(self) -> str:
        """Its status and any problem, as a line."""
        return f"{self.status}: {self.problem}" if self.problem else self.status

    def to_dict(self) -> dict[str, Any]:
        """Ready for ``json.dumps``."""
        record: dict[str, Any] = {"format_version": FORMAT_VERSION, "source": self.source}
        record |= {"status": self.status, "problem": self.problem}
        if self.status != "error":
            record |= {"frame": self.frame, "time": self.time}
        if self.origin.is_live:
            record["delay"] = self.delay
        return record | (self.result.to_dict() if self.result else {})

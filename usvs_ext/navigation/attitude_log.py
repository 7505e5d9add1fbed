"""A boat's recorded attitude, from a CSV file."""

import csv
import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from usvs_ext.core.errors import InputError
from usvs_ext.core.files import read_text
from usvs_ext.core.frame import Tilt
from usvs_ext.navigation.lens import Points

MAX_BYTES = 256 << 20
LONGEST_GAP = 0.5
"""In seconds. A small boat can rock a long way between samples that are further apart."""
RADIAN = math.degrees(1)
COLUMNS = {
    "time": {"time": 1, "time_s": 1, "time_ms": 1e-3, "time_us": 1e-6},
    "pitch": {"pitch": 1, "pitch_deg": 1, "pitch_rad": RADIAN}
    | {"pitch_up": -1, "pitch_up_deg": -1, "pitch_up_rad": -RADIAN},
    "roll": {"roll": 1, "roll_deg": 1, "roll_rad": RADIAN},
}
"""The names that each may have, and what brings it to seconds or to a ``Tilt``'s degrees."""


@dataclass(frozen=True, eq=False)
class AttitudeLog:
    """``offset`` is the log's time at the video's first frame."""

    times: Points
    tilts: Points
    offset: float = 0

    @classmethod
    def read(cls, path: Path, offset: float = 0) -> "AttitudeLog":
        """A row with an empty or NaN cell is a sample that is missing."""
        if not math.isfinite(offset):
            raise InputError(f"the attitude's offset must be a number of seconds, got {offset}")
        lines = read_text(path.expanduser(), MAX_BYTES).strip().splitlines() or [""]
        delimiter = max(",;\t", key=lines[0].count)
        rows = csv.reader(lines, delimiter=delimiter)
        try:
            places, scales = _columns(next(rows, []))
            cells = (
                [row[i].strip().replace(",", ".") or "nan" for i in places] for row in rows if row
            )
            samples = np.fromiter((float(cell) for row in cells for cell in row), float)
        except (ValueError, IndexError, csv.Error) as error:
            reason = "it has too few cells" if isinstance(error, IndexError) else error
            raise InputError(f"{path}, line {rows.line_num}: {reason}") from error
        samples = samples.reshape(-1, 3) * scales
        samples = samples[np.isfinite(samples).all(1)]
        if len(samples) < 2 or (np.diff(samples[:, 0]) < 0).any():
            raise InputError(f"{path} needs two samples or more, with times that never go back")
        return cls(samples[:, 0].copy(), samples[:, 1:], offset)

    def tilt_at(self, video_time: float) -> Tilt | str:
        """The attitude between the samples on each side, or why it is not known."""
        time, first, last = video_time + self.offset, self.times[0], self.times[-1]
        if not first - 1e-6 <= time <= last + 1e-6:
            return f"the attitude log covers {first:.2f} to {last:.2f} s, and not {time:.2f}"
        after = int(np.searchsorted(self.times, time).clip(1, len(self.times) - 1))
        pair = np.s_[after - 1 : after + 1]
        times = self.times[pair]
        if times[1] - times[0] > LONGEST_GAP and np.abs(times - time).min() > 1e-6:
            return f"the attitude log has no sample from {times[0]:.2f} to {times[1]:.2f} s"
        pitch, roll = (float(np.interp(time, times, angles)) for angles in self.tilts[pair].T)
        return Tilt(pitch, roll, of_boat=True)


def _columns(header: list[str]) -> tuple[list[int], list[float]]:
    """The places and scales of the time, the pitch and the roll. `Roll (deg)` is roll_deg."""
    names = ["_".join(re.findall(r"[a-z]+", name.lower())) for name in header]
    places, scales = [], list[float]()
    for kind, known in COLUMNS.items():
        found = [i for i, name in enumerate(names) if name in known]
        if len(found) != 1:
            raise ValueError(f"the header needs one column for the {kind}: {', '.join(known)}")
        places.append(found[0])
        scales.append(known[names[found[0]]])  # type: ignore[index]
    return places, scales

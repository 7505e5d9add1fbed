"""Reading a recorded attitude: a CSV file, a MAVLink telemetry log, or a bag's IMU topic."""

import csv
import math
import re
from collections.abc import Iterator
from pathlib import Path

from usvs_ext.core.errors import InputError
from usvs_ext.core.files import check_file_size, read_text
from usvs_ext.core.frame import Tilt
from usvs_ext.media.sources import is_bag

MAX_BYTES = 256 << 20
RADIAN = math.degrees(1)
COLUMNS = {
    "time": {"time": 1.0, "time_s": 1, "time_ms": 1e-3, "time_us": 1e-6},
    "pitch": {"pitch": 1, "pitch_deg": 1, "pitch_rad": RADIAN}
    | {"pitch_up": -1, "pitch_up_deg": -1, "pitch_up_rad": -RADIAN},
    "roll": {"roll": 1, "roll_deg": 1, "roll_rad": RADIAN},
    "heading": {"heading": -1, "heading_deg": -1, "heading_rad": -RADIAN},
}
"""The names that each may have, and what brings it to seconds or to a ``Tilt``'s degrees."""
ARDUPILOT = {"timeus": "time_us", "pitch": "pitch_up", "yaw": "heading"}
"""What the columns of its logs mean, which are known by the first."""
V1_FRAMING, V2_FRAMING, SIGNATURE = 8, 12, 13
"""The bytes round a MAVLink message's payload."""

Samples = Iterator[tuple[float, Tilt]]


def read_samples(path: Path, imu_topic: str | None = None) -> Samples:
    """Each with its time in seconds."""
    if is_bag(path):
        from usvs_ext.media.bags import read_imu

        return read_imu(path, imu_topic)
    return _read_tlog(path) if path.suffix.lower() == ".tlog" else _read_csv(path)


def tilt_of_mavlink(attitude: object) -> Tilt:
    """From an ATTITUDE message, whose pitch is nose-up and whose yaw is to starboard."""
    pitch, roll, yaw = (math.degrees(getattr(attitude, axis)) for axis in ("pitch", "roll", "yaw"))
    return Tilt(-pitch, roll, of_boat=True, heading=-yaw)


def _read_tlog(path: Path) -> Samples:
    """Each message follows its Unix time in microseconds, as eight bytes."""
    from pymavlink.dialects.v20 import common as mavlink

    check_file_size(path, MAX_BYTES)
    data, codec, at = path.read_bytes(), mavlink.MAVLink(None), 0
    codec.robust_parsing = True
    while (start := at + 8) + 3 <= len(data):
        marker, length, flags = data[start : start + 3]
        if marker not in (mavlink.PROTOCOL_MARKER_V1, mavlink.PROTOCOL_MARKER_V2):
            raise InputError(f"{path} is not a MAVLink telemetry log, or is damaged at byte {at}")
        if marker == mavlink.PROTOCOL_MARKER_V1:
            framing, kind = V1_FRAMING, data[start + 5 : start + 6]
        else:
            framing = V2_FRAMING + SIGNATURE * (flags & mavlink.MAVLINK_IFLAG_SIGNED)
            kind = data[start + 7 : start + 10]
        stamp, at = data[at:start], start + length + framing
        if int.from_bytes(kind, "little") != mavlink.MAVLINK_MSG_ID_ATTITUDE:
            continue  # parsing the rest would take most of the time
        time = int.from_bytes(stamp, "big") / 1e6
        for message in codec.parse_buffer(data[start:at]) or ():
            is_autopilots = message.get_srcComponent() == mavlink.MAV_COMP_ID_AUTOPILOT1
            if message.get_type() == "ATTITUDE" and is_autopilots:
                yield time, tilt_of_mavlink(message)


def _read_csv(path: Path) -> Samples:
    """An empty cell is NaN."""
    lines = read_text(path, MAX_BYTES).splitlines(keepends=True)
    is_torn = len(lines) > 3 and not lines[-1].endswith("\n")  # as after a power cut
    lines = ["" if line.startswith("#") or line.isspace() else line.strip("\r\n") for line in lines]
    delimiter = max(",;\t", key=next(filter(None, lines), "").count)
    if is_torn and lines[-1].count(delimiter) < lines[-2].count(delimiter):
        lines.pop()
    rows = csv.reader(lines, delimiter=delimiter)
    try:
        columns = _columns(next(filter(None, rows), []))
        for row in filter(None, rows):
            time, pitch, roll, *heading = (
                scale * float(row[i].strip().replace(",", ".") or "nan") for i, scale in columns
            )
            yield time, Tilt(pitch, roll, True, *heading)
    except (ValueError, IndexError, csv.Error) as error:
        reason = "it has too few cells" if isinstance(error, IndexError) else error
        raise InputError(f"{path}, line {rows.line_num}: {reason}") from error


def _columns(header: list[str]) -> list[tuple[int, float]]:
    """The place and scale of each of ``COLUMNS``. `Roll (deg)` is roll_deg."""
    plain = (re.sub("[µμ]", "u", name).lower() for name in header)
    names = ["_".join(re.findall(r"^-|[a-z]+", name.strip())) for name in plain]
    if "timeus" in names:
        names = [ARDUPILOT.get(name, name) for name in names]
    columns = []
    for kind, known in COLUMNS.items():
        found = [(i, known[name]) for i, name in enumerate(names) if name in known]
        if len(found) > 1 or not (found or kind == "heading"):
            raise ValueError(f"the header needs one column for the {kind}: {', '.join(known)}")
        columns += found
    return columns

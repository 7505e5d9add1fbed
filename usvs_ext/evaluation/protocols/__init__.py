"""The public benchmarks, each with its own truth and its own way of counting.

A module has ``count``, for one frame, and ``summary``, of the counts of all frames. Those with
files of their own also have ``is_in`` and ``cases``. LaRS has masks, so it opens as any other set.
"""

from pathlib import Path

from usvs_ext.core.errors import InputError
from usvs_ext.evaluation.protocols import modd2, mods, smd
from usvs_ext.evaluation.protocols.case import Protocol

PROTOCOLS: tuple[Protocol, ...] = (modd2, mods, smd)


def protocol_of(data: Path) -> Protocol | None:
    """The benchmark whose files are in this folder, if any."""
    return next((protocol for protocol in PROTOCOLS if protocol.is_in(data)), None)


def refuse_near_a_benchmark(data: Path) -> None:
    """Name the right folder, if ``data`` is just above a benchmark's, or is a part of one."""
    if data.suffix in (".yaml", ".yml") or (data / "dataset.yaml").exists():
        return
    for folder in (*sorted(data.glob("*/")), data.parent):
        if protocol := protocol_of(folder):
            raise InputError(f"{protocol.NAME} is scored from its own folder: give {folder}")

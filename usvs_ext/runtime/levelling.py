"""Estimating a fixed camera's pitch and roll from a clip."""

from dataclasses import dataclass

import numpy as np

from usvs_ext.core.errors import InputError
from usvs_ext.core.files import PathLike
from usvs_ext.core.progress import OnStep, stay_quiet
from usvs_ext.inference.segmenter import Segmenter
from usvs_ext.media.sources import find_sources
from usvs_ext.navigation.horizon import Horizon
from usvs_ext.runtime.feeds import from_files
from usvs_ext.runtime.loop import segmented
from usvs_ext.runtime.update import Update

LEAST_SHARE = 0.2
"""Of the frames with water. If fewer show a horizon, they may be mistakes."""
ROCKING_PERCENTILE = 99


@dataclass(frozen=True)
class Level:
    """Angles are degrees. Without a horizon, only ``least_pitch`` is known."""

    frames: int
    """That show water."""
    with_horizon: int
    least_pitch: float
    """What the water's far edge demands, at no roll. The true pitch is more, by a shore's dip."""
    pitch: float | None = None
    roll: float | None = None
    rocking: float | None = None
    """How far the tilt strays from that."""


def estimate_attitude(clip: PathLike, segmenter: Segmenter, on_step: OnStep = stay_quiet) -> Level:
    """From a video, a picture or a folder. Of the segmenter's camera, only the lens counts."""
    if not segmenter.camera:
        raise InputError("estimating an attitude needs a segmenter with a camera")
    found, _ = find_sources([clip])
    total = sum(source.count_frames() for source in found)
    horizons, problem = list[Horizon](), f"{clip} shows no water"
    for done, item in enumerate(segmented(from_files(found), segmenter), 1):
        if isinstance(item, Update):
            problem = str(item.problem)
        elif horizon := item.result.horizon:
            horizons.append(horizon)
        on_step(min(1, done / total), f"{done}/{total} frames")
    if not horizons:
        raise InputError(problem)
    sure = [horizon for horizon in horizons if horizon.pitch is not None]
    counts = len(horizons), len(sure), float(np.median([h.least_pitch() for h in horizons]))
    if len(sure) < LEAST_SHARE * len(horizons):
        return Level(*counts)
    pitch, roll = np.median(np.array([(h.pitch, h.roll) for h in sure]), axis=0).tolist()
    strays = np.array([horizon.angle_from(pitch, roll) for horizon in sure])
    return Level(*counts, pitch, roll, float(np.percentile(strays, ROCKING_PERCENTILE)))

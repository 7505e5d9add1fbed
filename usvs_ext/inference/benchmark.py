"""Timing each stage of a frame, on every engine that this machine has."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from usvs_ext.core.errors import InputError
from usvs_ext.core.files import PathLike
from usvs_ext.data.scenes import draw_scene
from usvs_ext.engines.table import ENGINES
from usvs_ext.inference import stages
from usvs_ext.inference.pipeline import HostPipeline
from usvs_ext.inference.segmenter import Segmenter
from usvs_ext.media.pictures import UInt8Array

WARM_UP = 3
LARGEST_FRAME = 8192
T = TypeVar("T")


@dataclass(frozen=True)
class Timing:
    """Each stage's median and 95th percentile in milliseconds, or why the engine can't run."""

    engine: str
    device: str = ""
    stages: dict[str, tuple[float, float]] = field(default_factory=dict)
    problem: str | None = None


def benchmark(
    model: PathLike | None = None,
    *,
    frame: tuple[int, int] = (384, 512),
    frames: int = 50,
    engine: str = "auto",
    **settings: Any,
) -> Iterator[Timing]:
    """Time a drawn scene of the size ``frame``. ``settings`` are those of ``Segmenter``."""
    if not (min(frame) >= 64 and max(frame) <= LARGEST_FRAME):
        raise InputError(f"the frame must be 64 to {LARGEST_FRAME} a side, got {frame}")
    if frames < 1:
        raise InputError(f"frames must be above 0, got {frames}")
    picture = draw_scene(0, frame).picture
    for name in ENGINES if engine == "auto" else [engine]:
        try:
            segmenter = Segmenter(model, engine=name, **settings)
        except InputError as error:
            yield Timing(name, problem=str(error))
            continue
        runs = [_one_frame(segmenter, picture) for _ in range(WARM_UP + frames)][WARM_UP:]
        spans = {key: np.percentile([run[key] for run in runs], [50, 95]) for key in runs[0]}
        yield Timing(
            name, segmenter.device, {k: (float(a), float(b)) for k, (a, b) in spans.items()}
        )


def _one_frame(segmenter: Segmenter, picture: UInt8Array) -> dict[str, float]:
    times, info = {}, segmenter.info

    def timed(stage: str, work: Callable[..., T], *arguments: Any) -> T:
        start = time.perf_counter()
        outcome = work(*arguments)
        times[stage] = 1e3 * (time.perf_counter() - start)
        return outcome

    if isinstance(segmenter.pipeline, HostPipeline):
        labels = timed("superpixels", stages.superpixels, picture, info)
        image = timed("resizing", stages.prepare, picture, info)
        scores = timed("network", segmenter.pipeline.engine.run, image)[0]
        timed("mask", stages.decide, scores, picture, labels, info)
    result = timed("array to mask", segmenter, picture)
    timed("obstacles and edge", result.to_dict)
    return times | {"array to record": times["array to mask"] + times["obstacles and edge"]}

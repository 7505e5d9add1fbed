"""One frame's way through the stages and the network, and that way on the host's arrays."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from numpy.typing import NDArray

from usvs_ext import native
from usvs_ext.core.model_info import ModelInfo
from usvs_ext.engines.engine import Engine
from usvs_ext.inference import stages
from usvs_ext.media.pictures import UInt8Array

FEW_THREADS = 4
"""With more, SLIC on one thread would outlast the network."""

Started = AbstractContextManager[Callable[[], list[NDArray[Any]]]]


class Pipeline(Protocol):
    """From an (H, W, 3) uint8 frame to its mask."""

    @property
    def info(self) -> ModelInfo:
        """The model's settings, as the caller has changed them."""

    def start(self, frame: UInt8Array) -> Started:
        """Gives a function that returns the mask and the logits. Work may begin before that."""


@dataclass(frozen=True)
class HostPipeline:
    """Our CPU kernels round any engine. Nothing is done until the results are asked for."""

    engine: Engine
    info: ModelInfo

    def start(self, frame: UInt8Array) -> Started:
        return nullcontext(partial(self._segment, frame))

    def _segment(self, frame: UInt8Array) -> list[NDArray[Any]]:
        engine, info = self.engine, self.info
        if (
            engine.shares_cores
            and info.refine != "off"
            and 1 < native.thread_count() <= FEW_THREADS
        ):
            on = stages.Host(threads=1)  # as the engine's threads and OpenMP's stall each other
            with ThreadPoolExecutor(1) as beside:
                found = beside.submit(stages.superpixels, frame, info, on)
                scores = engine.run(stages.prepare(frame, info, on))[0]
                labels = found.result()
        else:
            on = stages.Host(engine.threads(), after_library=engine.has_own_threads)
            labels = stages.superpixels(frame, info, on)
            scores = engine.run(stages.prepare(frame, info, on))[0]
        return [stages.decide(scores, frame, labels, info, on), scores]

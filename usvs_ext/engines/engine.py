"""What the engines that work on the host's arrays have in common."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from usvs_ext import native
from usvs_ext.core.errors import InputError
from usvs_ext.core.model_info import ModelInfo

Floats = NDArray[np.float32]


class UnsupportedError(InputError):
    """A sound file needs something that this engine lacks. Another engine may well run it."""


@dataclass(frozen=True)
class Engine:
    """A loaded network. ``run`` maps a (1, 3, H, W) input to (1, K, h, w) logits."""

    info: ModelInfo
    run: Callable[[Floats], Floats]
    threads: Callable[[], int] = native.thread_count
    """How many the stages round it should use for now."""
    has_own_threads: bool = False
    """Whether it has a pool of threads beside OpenMP's, which our kernels use."""
    shares_cores: bool = False
    """Whether its threads take over the work of one that is held up, so SLIC can run beside it."""


def check_weights(constants: Iterable[NDArray[Any]], path: Path) -> None:
    """Refuse damaged weights, whose NaNs an engine's clamps could turn into a plausible mask."""
    for values in constants:
        # A constant that is all infinity is a bound or a filler.
        if values.dtype.kind == "f" and not (np.isfinite(values).all() or np.isinf(values).all()):
            raise InputError(f"{path}: the weights hold NaN or infinite values")


def check_shapes(shapes: list[list[int]], info: ModelInfo, path: Path) -> None:
    """Refuse an ONNX file unless it has the one input and the one output that it states."""
    if not (
        [len(shape) for shape in shapes] == [4, 4]
        and shapes[0] == [1, 3, *info.size]
        and shapes[1][:2] == [1, len(info.classes)]
    ):
        raise InputError(f"{path}: its inputs and outputs, {shapes}, don't fit its metadata")

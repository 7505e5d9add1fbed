"""The native stages before and after the network, for every device. Needs no torch.

They take and give the arrays of a back end: NumPy's for ``Host``, and tensors for a GPU's.
"""

import math
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from usvs_ext import native
from usvs_ext.core.model_info import ModelInfo
from usvs_ext.core.slic_plan import most_superpixels, plan_slic
from usvs_ext.native.recolor_plan import plan_recoloring

Array = Any
SLIC_PIXELS = 400_000
"""A frame is thinned by a whole step towards this for SLIC: twice what the network is shown."""
SLIC_ROUNDS = 10
THREADED_PIXELS = 1_000_000


class Backend(Protocol):
    """Where arrays live and kernels run."""

    def empty_input(self, size: tuple[int, int]) -> Array:
        """A (1, 3, h, w) array of the type and layout that the network takes."""

    def empty(self, shape: tuple[int, ...], dtype: str) -> Array:
        """A contiguous array."""

    def run(self, kernel: str, *arguments: Any, short: bool = False) -> None:
        """Run a kernel. ``short`` says that it isn't worth waking other threads for."""


@dataclass(frozen=True)
class Host:
    """The CPU, by default on all its threads."""

    threads: int = 0
    after_library: bool = False
    """Whether another library's threads may be spinning, in the way of a short job."""

    def empty_input(self, size: tuple[int, int]) -> Array:
        return np.empty((1, 3, *size), np.float32)

    def empty(self, shape: tuple[int, ...], dtype: str) -> Array:
        return np.empty(shape, dtype)

    def run(self, kernel: str, *arguments: Any, short: bool = False) -> None:
        native.run(kernel, *arguments, threads=1 if short and self.after_library else self.threads)


HOST = Host()


def prepare(frame: Array, info: ModelInfo, on: Backend = HOST) -> Array:
    """An (H, W, 3) frame as the network's (1, 3, h, w) input, by the rule of ``models.inputs``."""
    image, (gain, offset) = on.empty_input(info.size), info.levels()
    contiguous = frame.ravel().reshape(frame.shape)
    on.run("resize_frame", _as_batch(contiguous), gain + offset, image)
    return image


def superpixels(frame: Array, info: ModelInfo, on: Backend = HOST) -> Array | None:
    """The frame's superpixels, if they are wanted. A large frame's have one label for a square."""
    if info.refine == "off":
        return None
    step = _slic_step(frame)
    middle = (step - 1) // 2
    thinned = frame[middle::step, middle::step]
    height, width = thinned.shape[:2]
    plan = plan_slic(height, width, info.n_segments, info.compactness, SLIC_ROUNDS)
    labels = on.empty((1, 1, height, width), "int32")
    on.run("slic", _as_batch(thinned), None, native._C.SlicSettings(*plan), labels)
    return labels


def decide(
    scores: Array, frame: Array, labels: Array | None, info: ModelInfo, on: Backend = HOST
) -> Array:
    """The frame's mask, from (K, h, w) float32 logits and, for recolouring, its superpixels."""
    classes, (height, width) = len(info.classes), frame.shape[:2]
    if labels is None or info.refine == "off":
        labels, plan = None, plan_recoloring(classes, bias=info.bias())
    else:
        plan = plan_recoloring(
            classes,
            info.refine,
            info.strength,
            protect=info.obstacle_ids(),
            superpixels=most_superpixels(labels.shape[2], labels.shape[3], info.n_segments),
            step=_slic_step(frame),
            bias=info.bias(),
        )
    mask = on.empty((height, width), "uint8")
    short = height * width <= THREADED_PIXELS
    on.run("recolor", scores[None], labels, plan, mask[None, None], short=short)
    return mask


def _slic_step(frame: Array) -> int:
    return max(1, math.isqrt(frame.shape[0] * frame.shape[1] // SLIC_PIXELS))


def _as_batch(frame: Array) -> Array:
    """(H, W, 3) seen as (1, 3, H, W), in words that NumPy and torch share."""
    return frame.swapaxes(1, 2).swapaxes(0, 1)[None]

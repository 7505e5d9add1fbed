"""Choosing by measurement between our CUDA kernel and a route through cuDNN."""

import statistics
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise

import torch
from torch import Tensor

Route = Callable[[], None]

REPEATS = 10
_own_is_faster: dict[Hashable, bool] = {}
_forced = ContextVar("forced", default=False)


@contextmanager
def prefer_own_kernels() -> Iterator[None]:
    """Inside this, an op takes its own kernel wherever that can run, however slow it is."""
    token = _forced.set(True)
    try:
        yield
    finally:
        _forced.reset(token)


def tensor_cores_take(x: Tensor) -> bool:
    """Whether the GPU's tensor cores take this type, and torch's TF32 switch allows it."""
    if x.dtype == torch.float64 or (x.dtype == torch.float32 and not _tf32_is_allowed()):
        return False
    return torch.cuda.get_device_capability(x.device)[0] >= (7 if x.dtype == torch.float16 else 8)


def run_faster(own: Route, library: Route, key: Hashable, device: torch.device) -> None:
    """Run one of two routes to the same result. Both are timed the first time that ``key`` comes.

    Deterministic mode always takes the library's, as timings vary. A graph capture can't time
    anything, and takes the library's unless an earlier call has chosen.
    """
    if _forced.get():
        return own()
    if torch.are_deterministic_algorithms_enabled() or torch.backends.cudnn.deterministic:
        return library()
    if key not in _own_is_faster and not torch.cuda.is_current_stream_capturing():
        _own_is_faster[key] = _milliseconds(own, device) < _milliseconds(library, device)
    (own if _own_is_faster.get(key) else library)()


def _tf32_is_allowed() -> bool:
    # torch 2.9 brought a new switch, and once that is used, reading the old one raises.
    conv = getattr(torch.backends.cudnn, "conv", None)
    return conv.fp32_precision == "tf32" if conv else torch.backends.cudnn.allow_tf32


def _milliseconds(route: Route, device: torch.device) -> float:
    route()  # loads kernels and lets cuDNN plan
    stream = torch.cuda.current_stream(device)
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(REPEATS + 1)]
    marks[0].record(stream)
    for mark in marks[1:]:
        route()
        mark.record(stream)
    marks[-1].synchronize()
    return statistics.median(start.elapsed_time(end) for start, end in pairwise(marks))

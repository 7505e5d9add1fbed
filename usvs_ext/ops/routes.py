"""Choosing by measurement among routes to one result, where none wins on every machine."""

import functools
import statistics
import timeit
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from usvs_ext.ops.launch import launch_on

T = TypeVar("T")

REPEATS = 10
CPU_REPEATS, CPU_TURNS = 3, 2
USUAL_ROUTES_FAVOUR = 0.9
"""Another route must beat this share of the first one's time, so that noise doesn't choose."""
MOST_CYCLES_IN_MILLISECOND = 3_000_000
LONGEST_HOLD_MILLISECONDS = 20
LEAST_CAPABILITY = {torch.float16: (7, 5), torch.bfloat16: (8, 0), torch.float32: (8, 0)}


class Cost(NamedTuple):
    """A route's milliseconds when the host launches it, and when a graph replays it."""

    called: float
    replayed: float


_costs: dict[Hashable, tuple[Cost, Cost]] = {}
_fastest_on_cpu: dict[Hashable, int] = {}
_forced = ContextVar("forced", default=False)


@contextmanager
def prefer_own_kernels() -> Iterator[None]:
    """Inside this, an op takes its own kernel wherever that can run, however slow it is."""
    token = _forced.set(True)
    try:
        yield
    finally:
        _forced.reset(token)


def has_tensor_cores(x: Tensor) -> bool:
    """Whether the GPU that holds ``x`` has tensor cores for its type that our kernels can use."""
    return x.dtype in LEAST_CAPABILITY and _capability(x.device) >= LEAST_CAPABILITY[x.dtype]


def tensor_cores_take(x: Tensor) -> bool:
    """The same, if for float32 torch's switch also allows the rounding of TF32."""
    return has_tensor_cores(x) and (x.dtype != torch.float32 or _tf32_is_allowed())


def run_faster(
    own: Callable[[], T], library: Callable[[], T], key: Hashable, device: torch.device
) -> T:
    """Run one of two routes to the same result. Both are timed the first time that ``key`` comes.

    Deterministic mode always takes the library's, as timings vary. A graph capture takes the one
    that replays faster. It can't time anything, so it takes the library's for a new ``key``.
    """
    if _forced.get():
        return own()
    if torch.are_deterministic_algorithms_enabled() or torch.backends.cudnn.deterministic:
        return library()
    capturing = torch.cuda.is_current_stream_capturing()
    if (costs := _costs.get(key)) is None:
        if capturing:
            return library()
        costs = _costs[key] = _measure(own, device), _measure(library, device)
    ours, theirs = costs
    own_wins = ours.replayed < theirs.replayed if capturing else ours.called < theirs.called
    return own() if own_wins else library()


def run_fastest_on_cpu(routes: Sequence[Callable[[], T]], key: Hashable) -> T:
    """The same on the CPU. The first route is the one for deterministic mode."""
    if _forced.get() or torch.are_deterministic_algorithms_enabled():
        return routes[0]()
    key = key, torch.get_num_threads()
    if key not in _fastest_on_cpu:
        # Each runs a few times in a row, as the first finds the caches and the allocator cold.
        turns = [
            [min(timeit.repeat(route, number=1, repeat=CPU_REPEATS)) for route in routes]
            for _ in range(CPU_TURNS)
        ]
        seconds = [min(times) for times in zip(*turns, strict=True)]
        seconds[0] *= USUAL_ROUTES_FAVOUR
        _fastest_on_cpu[key] = seconds.index(min(seconds))
    return routes[_fastest_on_cpu[key]]()


@functools.cache
def _capability(device: torch.device) -> tuple[int, int]:
    return torch.cuda.get_device_capability(device)


def _tf32_is_allowed() -> bool:
    # torch 2.9 brought a new switch, and once that is used, reading the old one raises.
    conv = getattr(torch.backends.cudnn, "conv", None)
    return conv.fp32_precision == "tf32" if conv else torch.backends.cudnn.allow_tf32


def _measure(route: Callable[[], object], device: torch.device) -> Cost:
    route()  # loads kernels and lets cuDNN plan
    called = _median_milliseconds(route, device)
    # Launches that wait behind a busy stream run back to back, as a graph's do. A real capture
    # would make it an error for the caller's other threads to synchronise.
    hold = min(called * REPEATS, LONGEST_HOLD_MILLISECONDS)
    launch_on(device, "hold_stream", round(hold * MOST_CYCLES_IN_MILLISECOND))
    return Cost(called, _median_milliseconds(route, device))


def _median_milliseconds(route: Callable[[], object], device: torch.device) -> float:
    stream = torch.cuda.current_stream(device)
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(REPEATS + 1)]
    marks[0].record(stream)
    for mark in marks[1:]:
        route()
        mark.record(stream)
    marks[-1].synchronize()
    return statistics.median(start.elapsed_time(end) for start, end in pairwise(marks))

"""Time and memory, measured in the same way for every contender."""

import statistics
import time
from itertools import accumulate

import torch

TURNS, TURN_SECONDS = 5, 0.15


def median_times(contenders, device):
    """Seconds for each call. They take turns, so that a change in the machine meets them all."""
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    times = {name: [] for name in contenders}
    for function in [*contenders.values()] * 2:
        function()
    wait()
    for name, function in [*contenders.items()] * TURNS:
        end = time.perf_counter() + TURN_SECONDS
        while (start := time.perf_counter()) < end:
            function()
            wait()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(values) for name, values in times.items()}


def peak_bytes(function, device):
    """The most tensor memory that a call holds at once. CPU kernels' own scratch isn't seen."""
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        function()
        return torch.cuda.max_memory_allocated() - before
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        function()
    events = sorted(profile.kineto_results.events(), key=lambda event: event.start_ns())
    return max(accumulate(event.nbytes() for event in events if event.name() == "[memory]"))

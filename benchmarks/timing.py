"""Time and memory, measured in the same way for every contender."""

import statistics
import time
from itertools import accumulate

import torch

TURNS, TURN_SECONDS = 5, {"cpu": 0.15, "cuda": 0.03}
CALLS_IN_GRAPH = 10


def median_times(contenders, device):
    """Seconds for each call. They take turns, so that a change in the machine meets them all."""
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    times = {name: [] for name in contenders}
    for function in [*contenders.values()] * 2:
        function()
    wait()
    for name, function in [*contenders.items()] * TURNS:
        end = time.perf_counter() + TURN_SECONDS[device]
        while (start := time.perf_counter()) < end:
            function()
            wait()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(values) for name, values in times.items()}


def replay_times(contenders):
    """The same with each one in a CUDA graph, which leaves out the host's cost of launching."""
    graphs = {name: _as_graph(function).replay for name, function in contenders.items()}
    return {name: t / CALLS_IN_GRAPH for name, t in median_times(graphs, "cuda").items()}


def _as_graph(function):
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        function()
    with torch.cuda.graph(graph, stream=stream):
        for _ in range(CALLS_IN_GRAPH):
            function()
    return graph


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

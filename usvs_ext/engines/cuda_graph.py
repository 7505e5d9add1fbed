"""Work on a GPU as an upload, one graph replay and a download."""

import functools
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

SHAPES_KEPT = 4
Work = Callable[[Tensor], Sequence[Tensor]]
Download = Callable[[], list[NDArray[Any]]]

_launching = threading.Lock()
"""torch allows one capture at a time in a process, and all work here shares its streams."""


@functools.cache
def own_stream(device: torch.device, purpose: str) -> torch.cuda.Stream:
    """The one stream for this purpose.

    torch deals streams out in turn from a small pool, and a capture would swallow the work of
    anyone else who was dealt the same one. Few programs draw on the pool of high priority.
    """
    return torch.cuda.Stream(device, priority=-1)


class Graphed:
    """Runs ``work`` on arrays. A shape gets its graph the second time that it is seen.

    ``work`` must never wait for the GPU. Any thread may call.
    """

    def __init__(self, work: Work, device: torch.device) -> None:
        self.work, self.device = torch.no_grad()(work), device
        self._graphs: OrderedDict[tuple[int, ...], _Graph | None] = OrderedDict()
        self._in_use = threading.Lock()  # a graph has one set of buffers

    @contextmanager
    def start(self, array: NDArray[Any]) -> Iterator[Download]:
        """Set the GPU going, and give a function that waits for its results."""
        with self._in_use:
            with _launching, torch.cuda.stream(own_stream(self.device, "replay")):
                graph = self._graph_for(array)
                if graph:
                    graph.launch(array)
                else:
                    outputs = self.work(torch.from_numpy(array).to(self.device))
                    results = [output.cpu().numpy() for output in outputs]
            try:
                yield graph.download if graph else lambda: results
            finally:
                if graph:
                    graph.done.synchronize()

    def _graph_for(self, array: NDArray[Any]) -> "_Graph | None":
        seen = array.shape in self._graphs
        graph = self._graphs.pop(array.shape, None)
        if seen and graph is None:
            graph = _Graph(self.work, torch.from_numpy(array), self.device)
        self._graphs[array.shape] = graph
        if len(self._graphs) > SHAPES_KEPT:
            self._graphs.popitem(last=False)
        return graph


class _Graph:
    # What a capture makes under inference mode can't be written to outside it. That includes the
    # random generator's state on older torch, which every later capture in the process writes.
    @torch.inference_mode(False)
    def __init__(self, work: Work, example: Tensor, device: torch.device) -> None:
        self.host_input = _pinned_like(example)
        self.input = example.to(device, copy=True)
        self.graph, self.done = torch.cuda.CUDAGraph(), torch.cuda.Event()
        replaying, capturing = torch.cuda.current_stream(device), own_stream(device, "capture")
        capturing.wait_stream(replaying)
        with torch.cuda.stream(capturing):
            work(self.input)  # libraries set up for each stream, which a capture forbids
            self.graph.capture_begin(capture_error_mode="thread_local")
            try:
                self.outputs = work(self.input)
            finally:
                self.graph.capture_end()
        replaying.wait_stream(capturing)
        self.host_outputs = [_pinned_like(output) for output in self.outputs]

    def launch(self, array: NDArray[Any]) -> None:
        self.host_input.numpy()[...] = array
        self.input.copy_(self.host_input, non_blocking=True)
        self.graph.replay()
        for host, output in zip(self.host_outputs, self.outputs, strict=True):
            host.copy_(output, non_blocking=True)
        self.done.record()

    def download(self) -> list[NDArray[Any]]:
        self.done.synchronize()
        return [host.numpy().copy() for host in self.host_outputs]


def _pinned_like(tensor: Tensor) -> Tensor:
    return torch.empty(tensor.shape, dtype=tensor.dtype).pin_memory()

"""The pipeline on a GPU: one upload, one graph replay and one download for each frame."""

import threading
from collections import OrderedDict

import torch
from torch import Tensor

from usvs_ext.inference.pipeline import Pipeline

SIZES_KEPT = 4
WARM_UP_RUNS = 2


class GraphedPipeline:
    """Takes and returns CPU tensors. A frame size gets its graph the second time it is seen."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self._graphs: OrderedDict[torch.Size, _Graph | None] = OrderedDict()
        self._lock = threading.Lock()  # a graph has one set of buffers

    @torch.inference_mode()
    def __call__(self, frame: Tensor) -> Tensor:
        with self._lock, torch.cuda.device(self.pipeline.device):
            seen = frame.shape in self._graphs
            graph = self._graphs.pop(frame.shape, None)
            if seen and graph is None:
                graph = _Graph(self.pipeline, frame)
            self._graphs[frame.shape] = graph
            if len(self._graphs) > SIZES_KEPT:
                self._graphs.popitem(last=False)
            return graph(frame) if graph else self.pipeline(frame.to(self.pipeline.device)).cpu()


class _Graph:
    def __init__(self, pipeline: Pipeline, example: Tensor) -> None:
        self.host_frame = example.pin_memory()
        self.host_mask = example.new_empty(example.shape[:2]).pin_memory()
        self.frame = example.to(pipeline.device, copy=True)
        self.stream, side = torch.cuda.Stream(), torch.cuda.Stream()

        def run() -> Tensor:
            side.wait_stream(self.stream)
            with torch.cuda.stream(side):
                superpixels = pipeline.superpixels(self.frame)
            scores = pipeline.scores(self.frame)
            self.stream.wait_stream(side)
            return pipeline.mask(self.frame, scores, superpixels)

        # Routes and cuDNN plans are chosen in the warm-up, as nothing may be timed in a capture.
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            for _ in range(WARM_UP_RUNS):
                run()
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
            self.mask = run()

    def __call__(self, frame: Tensor) -> Tensor:
        self.host_frame.copy_(frame)
        with torch.cuda.stream(self.stream):
            self.frame.copy_(self.host_frame, non_blocking=True)
            self.graph.replay()
            self.host_mask.copy_(self.mask, non_blocking=True)
        self.stream.synchronize()
        return self.host_mask.clone()

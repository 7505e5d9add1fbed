"""The pipeline on a GPU: an upload, one graph replay and a download for each frame."""

import threading
from collections import OrderedDict

import torch
from torch import Tensor

from usvs_ext.inference.pipeline import Pipeline
from usvs_ext.inference.stages import Floats
from usvs_ext.media.pictures import Pixels
from usvs_ext.model_info import ModelInfo
from usvs_ext.models import Network

SIZES_KEPT = 4
WARM_UP_RUNS = 2


class GraphedPipeline:
    """From a frame to its mask and logits. A size gets its graph the second time it is seen."""

    def __init__(self, model: Network, info: ModelInfo, device: str) -> None:
        self.pipeline = Pipeline(model, info, torch.device(device))
        self._graphs: OrderedDict[torch.Size, _Graph | None] = OrderedDict()
        self._lock = threading.Lock()  # a graph has one set of buffers

    @torch.inference_mode()
    def __call__(self, pixels: Pixels) -> tuple[Pixels, Floats]:
        frame = torch.from_numpy(pixels)
        with self._lock, torch.cuda.device(self.pipeline.device):
            seen = frame.shape in self._graphs
            graph = self._graphs.pop(frame.shape, None)
            if seen and graph is None:
                graph = _Graph(self.pipeline, frame)
            self._graphs[frame.shape] = graph
            if len(self._graphs) > SIZES_KEPT:
                self._graphs.popitem(last=False)
            mask, scores = graph(frame) if graph else self.pipeline(frame.to(self.pipeline.device))
            return mask.cpu().numpy(), scores.cpu().numpy()


class _Graph:
    def __init__(self, pipeline: Pipeline, example: Tensor) -> None:
        self.host_frame = example.pin_memory()
        self.frame = example.to(pipeline.device, copy=True)
        self.stream, side = torch.cuda.Stream(), torch.cuda.Stream()

        def run() -> tuple[Tensor, Tensor]:
            side.wait_stream(self.stream)
            with torch.cuda.stream(side):
                superpixels = pipeline.superpixels(self.frame)
            scores = pipeline.scores(self.frame)
            self.stream.wait_stream(side)
            return pipeline.mask(self.frame, scores, superpixels), scores

        # Routes and cuDNN plans are chosen in the warm-up, as nothing may be timed in a capture.
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            for _ in range(WARM_UP_RUNS):
                run()
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
            self.outputs = run()
        self.host_outputs = [torch.empty_like(t, device="cpu").pin_memory() for t in self.outputs]

    def __call__(self, frame: Tensor) -> list[Tensor]:
        self.host_frame.copy_(frame)
        with torch.cuda.stream(self.stream):
            self.frame.copy_(self.host_frame, non_blocking=True)
            self.graph.replay()
            for host, output in zip(self.host_outputs, self.outputs, strict=True):
                host.copy_(output, non_blocking=True)
        self.stream.synchronize()
        return [host.clone() for host in self.host_outputs]

"""The stages and the fused network on a GPU, replayed as one graph."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from usvs_ext.core.model_info import ModelInfo
from usvs_ext.engines.cuda_graph import Graphed, own_stream
from usvs_ext.engines.fusion import prepare_for_gpu
from usvs_ext.inference import stages
from usvs_ext.inference.pipeline import Started
from usvs_ext.media.pictures import UInt8Array
from usvs_ext.models import Network
from usvs_ext.ops.launch import launch


@dataclass(frozen=True)
class Gpu:
    """The stages' back end for a GPU."""

    device: torch.device

    def empty_input(self, size: tuple[int, int]) -> Tensor:
        return self.empty((1, *size, 3), "float16").permute(0, 3, 1, 2)

    def empty(self, shape: tuple[int, ...], dtype: str) -> Tensor:
        return torch.empty(shape, dtype=getattr(torch, dtype), device=self.device)

    def run(self, kernel: str, *arguments: Any, short: bool = False) -> None:
        launch(kernel, *arguments)


class GpuPipeline:
    """The network runs in half precision, with SLIC beside it on a second stream."""

    def __init__(self, model: Network, info: ModelInfo, device: torch.device) -> None:
        self.info = info
        self.network = prepare_for_gpu(model, device)
        own_stream(device, "replay").wait_stream(torch.cuda.current_stream(device))
        self._graphed = Graphed(partial(_segment, self.network, info, Gpu(device)), device)

    def start(self, frame: UInt8Array) -> Started:
        return self._graphed.start(frame)


def _segment(network: Network, info: ModelInfo, gpu: Gpu, frame: Tensor) -> list[Tensor]:
    main, beside = torch.cuda.current_stream(gpu.device), own_stream(gpu.device, "superpixels")
    beside.wait_stream(main)
    with torch.cuda.stream(beside):
        labels = stages.superpixels(frame, info, gpu)
    with torch.autocast("cuda", enabled=False):
        logits = network.scores(stages.prepare(frame, info, gpu))
    scores = logits.to(torch.float32, memory_format=torch.contiguous_format)[0]
    main.wait_stream(beside)
    return [stages.decide(scores, frame, labels, info, gpu), scores]

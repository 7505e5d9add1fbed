"""One frame's way through the network and the superpixels, for a GPU. ``stages`` is the CPU's."""

import torch
from torch import Tensor

from usvs_ext import ops
from usvs_ext.model_info import ModelInfo
from usvs_ext.models import Network, fold_for_inference
from usvs_ext.models.inputs import Preparation
from usvs_ext.slic_plan import most_superpixels


class Pipeline:
    """The three stages from an (H, W, 3) uint8 frame to its mask. None waits for the device."""

    def __init__(self, model: Network, info: ModelInfo, device: torch.device) -> None:
        self.info, self.device = info, device
        self.model = fold_for_inference(model).to(device).half()
        self.model.to(memory_format=torch.channels_last)
        self.prepare = Preparation(info).to(device)
        self.bias = torch.tensor(info.bias(), device=device)[:, None, None]

    def scores(self, frame: Tensor) -> Tensor:
        """The network's (K, h, w) logits. It runs in half precision."""
        return self.model.scores(self.prepare(frame).half())[0].float().contiguous()

    def superpixels(self, frame: Tensor) -> Tensor | None:
        """The frame's superpixels, if they are wanted. They don't depend on the scores."""
        if self.info.refine == "off":
            return None
        return ops.slic(frame.permute(2, 0, 1)[None], self.info.n_segments, self.info.compactness)

    def mask(self, frame: Tensor, scores: Tensor, superpixels: Tensor | None) -> Tensor:
        """The (H, W) mask."""
        info, (height, width), scores = self.info, frame.shape[:2], (scores + self.bias)[None]
        if superpixels is None:
            return ops.resize_argmax(scores, (height, width))[0]
        count, protect = most_superpixels(height, width, info.n_segments), info.obstacle_ids()
        return ops.recolor(scores, superpixels, info.refine, info.strength, protect, count)[0]

    @torch.inference_mode()
    def __call__(self, frame: Tensor) -> tuple[Tensor, Tensor]:
        """The mask and the logits."""
        scores = self.scores(frame)
        return self.mask(frame, scores, self.superpixels(frame)), scores

"""One frame's way through the network and the superpixels, on any torch device."""

import torch
from torch import Tensor

from usvs_ext import ops
from usvs_ext.model_info import UNKNOWN, ModelInfo
from usvs_ext.models import Network, fold_for_inference
from usvs_ext.models.inputs import Preparation
from usvs_ext.slic_plan import most_superpixels


class Pipeline:
    """The three stages from an (H, W, 3) uint8 frame to its mask. None waits for the device."""

    def __init__(
        self, model: Network, info: ModelInfo, device: torch.device, dtype: torch.dtype
    ) -> None:
        self.info, self.device, self.dtype = info, device, dtype
        self.model = (
            fold_for_inference(model).to(device, dtype).to(memory_format=torch.channels_last)
        )
        self.prepare = Preparation(info).to(device)
        self.protect = [i for i, c in enumerate(info.classes) if c.role == "obstacle"]

    def scores(self, frame: Tensor) -> Tensor:
        """The network's logits at its own resolution."""
        return self.model.scores(self.prepare(frame).to(self.dtype))

    def superpixels(self, frame: Tensor) -> Tensor | None:
        """The frame's superpixels, if they are wanted. They don't depend on the scores."""
        if self.info.refine == "off":
            return None
        return ops.slic(frame.permute(2, 0, 1)[None], self.info.n_segments, self.info.compactness)

    def mask(self, frame: Tensor, scores: Tensor, superpixels: Tensor | None) -> Tensor:
        """The (H, W) mask. It is all unknown if the network overflowed."""
        info, (height, width) = self.info, frame.shape[:2]
        if superpixels is None:
            mask = ops.resize_argmax(scores, (height, width))
        else:
            count = most_superpixels(height, width, info.n_segments)
            mask = ops.recolor(scores, superpixels, info.refine, info.strength, self.protect, count)
        broken = ~scores.sum(dtype=torch.float32).isfinite()
        return mask[0].clamp_(min=broken.byte() * UNKNOWN)

    @torch.inference_mode()
    def __call__(self, frame: Tensor) -> Tensor:
        return self.mask(frame, self.scores(frame), self.superpixels(frame))

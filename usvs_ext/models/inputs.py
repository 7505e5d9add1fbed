"""How a frame becomes the network's input, on any torch device."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from usvs_ext.core.model_info import ModelInfo


class Preparation(nn.Module):
    """From an (H, W, 3) uint8 frame to a resized, normalised, channels-last batch of one."""

    gain: Tensor
    offset: Tensor

    def __init__(self, info: ModelInfo) -> None:
        super().__init__()
        self.size = tuple(info.size)
        gain, offset = torch.tensor(info.levels())
        # Repeated along a row, so that the arithmetic runs over long lines and not triples.
        self.register_buffer("gain", gain.repeat(info.size[1]))
        self.register_buffer("offset", offset.repeat(info.size[1]))

    def forward(self, frame: Tensor) -> Tensor:
        x = frame[None].permute(0, 3, 1, 2)
        if x.shape[2:] != self.size:
            # Antialiasing lets every pixel of a large frame count, a distant buoy's too.
            # Only the CPU resizes uint8.
            x = F.interpolate(
                x.float() if x.is_cuda else x, self.size, mode="bilinear", antialias=True
            )
        rows = x.permute(0, 2, 3, 1).flatten(2).to(self.gain.dtype)
        return torch.addcmul(self.offset, rows, self.gain).unflatten(2, (-1, 3)).permute(0, 3, 1, 2)

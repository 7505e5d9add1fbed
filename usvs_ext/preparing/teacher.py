"""The bundled model's teacher: a small head on DINOv2's features, for a second opinion.

It knows more kinds of water and shore than the model does, but only a patch at a time.
"""

import functools
import math

import cv2
import numpy as np
import timm
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor, nn

from usvs_ext.core.errors import InputError, first_line
from usvs_ext.core.model_info import BUNDLED_MODEL, MARITIME_CLASSES, ModelInfo
from usvs_ext.media.pictures import UInt8Array

BACKBONE = "vit_base_patch14_reg4_dinov2.lvd142m"
PATCH, WIDTH, HIDDEN = 14, 768, 48
HEAD_FILE = BUNDLED_MODEL.with_name("teacher-head.safetensors")
PATCHES = 600
"""Into how many a frame is cut."""
SURE = 0.8
WATER, SKY = 1, 2


@functools.cache
def _backbone() -> nn.Module:
    try:
        return timm.create_model(BACKBONE, pretrained=True, dynamic_img_size=True).eval()
    except Exception as error:  # the hub's client has many types of its own
        raise InputError(f"can't download timm/{BACKBONE}: {first_line(error)}") from error


@torch.no_grad()
def patch_features(picture: UInt8Array, patches: int) -> Tensor:
    """(h, w, WIDTH), for about so many patches."""
    scale = math.sqrt(patches / math.prod(picture.shape[:2]))
    rows, columns = (max(1, round(side * scale)) for side in picture.shape[:2])
    way = cv2.INTER_AREA if columns * PATCH < picture.shape[1] else cv2.INTER_CUBIC
    resized = cv2.resize(picture, (columns * PATCH, rows * PATCH), interpolation=way)
    gain, offset = torch.tensor(ModelInfo().levels())
    image = (torch.from_numpy(resized) * gain + offset).permute(2, 0, 1)[None]
    tokens = _backbone().forward_features(image)  # type: ignore[operator]
    return tokens[0, -rows * columns :].unflatten(0, (rows, columns))


def new_head() -> nn.Module:
    """From a patch's features to its logits, in the order of ``MARITIME_CLASSES``."""
    last = nn.Linear(HIDDEN, len(MARITIME_CLASSES))
    return nn.Sequential(nn.Dropout(0.4), nn.Linear(WIDTH, HIDDEN), nn.GELU(), last)


@torch.no_grad()
def probabilities_of(head: nn.Module, features: Tensor) -> NDArray[np.float32]:
    """(3, h, w). Sky that lies under water, in the frame's lower half, is the water's mirror."""
    probabilities = head(features.float()).softmax(2).permute(2, 0, 1).numpy()
    is_mirrored = (probabilities[WATER] > SURE).cumsum(0) > 0
    is_mirrored[: len(is_mirrored) // 2] = False
    probabilities[WATER] += probabilities[SKY] * is_mirrored
    probabilities[SKY] *= ~is_mirrored
    return probabilities


class Teacher:
    """Call it on an RGB picture for its probabilities. It downloads DINOv2 on its first use."""

    def __init__(self) -> None:
        _backbone()
        self._head = new_head().eval()
        self._head.load_state_dict(load_file(HEAD_FILE))

    def __call__(self, picture: UInt8Array) -> NDArray[np.float32]:
        return probabilities_of(self._head, patch_features(picture, PATCHES))

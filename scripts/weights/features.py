"""The teacher's frozen half: DINOv2's features of a picture, kept on disk."""

import functools
import math
from pathlib import Path

import timm
import torch
from safetensors.torch import load_file, save
from sources import resized
from torch import Tensor

from usvs_ext.core.files import atomic_write
from usvs_ext.core.model_info import ModelInfo
from usvs_ext.media.pictures import read_picture

BACKBONE, PATCH, WIDTH = "vit_base_patch14_reg4_dinov2.lvd142m", 14, 768
PATCHES = {"boats": 520, "surroundings": 400, "images": 300}
USUAL_PATCHES = 200
"""How finely a picture is cut, by its folder. MaSTr's frames are in ``images``."""


@functools.cache
def _backbone() -> torch.nn.Module:
    return timm.create_model(BACKBONE, pretrained=True, dynamic_img_size=True).eval()


def normalised(picture: Tensor) -> Tensor:
    """(H, W, 3) bytes as a (1, 3, H, W) input."""
    gain, offset = torch.tensor(ModelInfo().levels())
    return (picture * gain + offset).permute(2, 0, 1)[None]


@torch.no_grad()
def features_of(path: Path, work: Path) -> Tensor:
    """(1, WIDTH, h, w), in bfloat16."""
    kept = work / "features" / f"{path.parent.name}-{path.stem}.safetensors"
    if not kept.exists():
        picture = read_picture(path)
        patches = PATCHES.get(path.parent.name, USUAL_PATCHES)
        scale = math.sqrt(patches / math.prod(picture.shape[:2]))
        rows, columns = (round(side * scale) for side in picture.shape[:2])
        image = normalised(torch.from_numpy(resized(picture, columns * PATCH, rows * PATCH)))
        tokens = _backbone().forward_features(image)[:, -rows * columns :].bfloat16()
        kept.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(kept) as scratch:
            scratch.write_bytes(save({"": tokens.unflatten(1, (rows, columns)).contiguous()}))
    return load_file(kept)[""].permute(0, 3, 1, 2)

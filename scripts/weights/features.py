"""DINOv2's features of each picture, kept on disk."""

from pathlib import Path

from safetensors.torch import load_file, save
from torch import Tensor

from usvs_ext.core.files import atomic_write
from usvs_ext.media.pictures import read_picture
from usvs_ext.preparing.teacher import patch_features

PATCHES = {"boats": 520, "surroundings": 400, "images": 300}
USUAL_PATCHES = 200
"""How finely a picture is cut, by its folder. MaSTr's frames are in ``images``."""


def features_of(path: Path, work: Path) -> Tensor:
    """(1, WIDTH, h, w), in bfloat16."""
    kept = work / "features" / f"{path.parent.name}-{path.stem}.safetensors"
    if not kept.exists():
        features = patch_features(read_picture(path), PATCHES.get(path.parent.name, USUAL_PATCHES))
        kept.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(kept) as scratch:
            scratch.write_bytes(save({"": features[None].bfloat16().contiguous()}))
    return load_file(kept)[""].permute(0, 3, 1, 2)

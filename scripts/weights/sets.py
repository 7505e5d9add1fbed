"""Writing the labelled sets that the network is trained on."""

import multiprocessing
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from materials import Labelled, Materials
from numpy.random import Generator
from scenes import HEIGHT, WIDTH, compose
from sources import WATER, mastr_frames, mastr_mask

from usvs_ext.core.model_info import MARITIME_CLASSES
from usvs_ext.media.pictures import read_picture

CLOSE_UPS = 0.35
"""The share of a small set's scenes that are cut out and not shrunk, so buoys keep their size."""


@dataclass(frozen=True)
class Mix:
    seeds: range
    """One for each composed scene."""
    copies: dict[str, float]
    """Of each kind of real picture."""
    is_small: bool
    """Whether the scenes have half the network's size."""


def write_set(mix: Mix, materials: Materials, data: Path, folder: Path) -> None:
    for part in ("train/images", "train/masks", "val/images", "val/masks"):
        (folder / part).mkdir(parents=True)
    (folder / "classes.txt").write_text("\n".join(c.name for c in MARITIME_CLASSES))
    cv2.setNumThreads(0)
    cores, fork = multiprocessing.cpu_count(), multiprocessing.get_context("fork")
    shares = [(mix.seeds[i::cores], mix.is_small, materials, folder) for i in range(cores)]
    workers = [fork.Process(target=_write_scenes, args=share) for share in shares]
    for worker in workers:
        worker.start()
    for kind, copies in mix.copies.items():
        views = materials.labelled[kind]
        for i in range(round(copies * len(views))):
            _write(folder / "train", f"{kind}-{i}", views[int(i / copies)])
    for path in mastr_frames(data, "val"):
        _write(folder / "val", path.stem, (read_picture(path), mastr_mask(path)))
    for worker in workers:
        worker.join()
    if any(worker.exitcode for worker in workers):
        raise RuntimeError("a process that composed scenes failed")


def _write_scenes(seeds: range, is_small: bool, materials: Materials, folder: Path) -> None:
    for seed in seeds:
        rng = np.random.default_rng(seed)
        view = compose(materials, rng)
        _write(folder / "train", f"scene-{seed}", _halved(view, rng) if is_small else view)


def _halved(view: Labelled, rng: Generator) -> Labelled:
    (picture, mask), height, width = view, HEIGHT // 2, WIDTH // 2
    if rng.random() > CLOSE_UPS:
        return cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA), mask[::2, ::2]
    far_water = (mask == WATER).any(1).argmax()
    top = int(np.clip(far_water - height * rng.uniform(0.05, 0.6), 0, height))
    left = rng.integers(width)
    window = np.s_[top : top + height, left : left + width]
    return picture[window], mask[window]


def _write(split: Path, name: str, view: Labelled) -> None:
    cv2.imwrite(str(split / "images" / f"{name}.jpg"), view[0][..., ::-1])
    cv2.imwrite(str(split / "masks" / f"{name}.png"), view[1])

"""Makes the bundled weights: the teacher, its masks, the composed scenes, and the trained files.

    python scripts/weights/make.py DATA WORK

DATA holds mastr/ and photos/. The three files end up in WORK/weights, and the teacher's head
in WORK. Run it again after a stop, and it goes on.
"""

import functools
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import torch
import typer
from averaging import mean_of
from labelling import label
from materials import KINDS, Materials
from safetensors.torch import load_file, save_file
from sets import Mix, write_set
from sources import photos
from teacher import Teacher

from usvs_ext.core.model_info import BUNDLED_INT8, BUNDLED_MODEL, BUNDLED_ONNX
from usvs_ext.export.export import export
from usvs_ext.models import load_model, read_model_info, save_model
from usvs_ext.preparing.teacher import HEAD_FILE

START = Path(__file__).parents[2] / "python_tests" / "stored" / "v1" / "model.safetensors"
"""A compact model that knows only MaSTr."""
REAL = {"mastr": 1, "boats": 2, "open-sea": 0.7, "dry": 1.5, "surroundings": 2}
SETS = {
    "small": Mix(range(8000), REAL, is_small=True),
    "whole": Mix(range(8000, 12_200), REAL | {"mastr": 2, "boats": 1, "surroundings": 1}, False),
    "wide": Mix(range(12_200, 22_600), REAL | {"mastr": 3, "open-sea": 1, "dry": 2}, False),
    "near": Mix(
        range(12_200, 15_000),
        {"mastr": 1.5, "boats": 0.5, "open-sea": 0.25, "dry": 1, "surroundings": 0.5},
        False,
    ),
}
FIRST_STAGES = {
    # Most is learnt at half size, where a picture costs a third as much.
    "small": ("small", "--size 192x256 --epochs 7"),
    "whole": ("whole", "--size 384x512 --epochs 1 --learning-rate 0.0015"),
    "longer": ("whole", "--size 384x512 --epochs 2 --learning-rate 0.0013"),
}
"""Each one's set and options."""
LAST_STAGES = {
    "wide": ("wide", "--optimizer muon --size 288x384 --epochs 2"),
    "near": ("near", "--optimizer muon --size 384x512 --epochs 1 --learning-rate 0.0012 --seed 1"),
}
"""These go on from the mean of the last two above. The bundled weights are two parts of that mean
and one of the last model. With more of the last, some blurred shores are taken for water."""
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 34)}
"""So that glibc reuses a step's memory. Faulting it in afresh takes a fifth of the time."""
SHIPPED = {
    "training_data": "MaSTr1325 (Bovcon, Muhovič, Perš and Kristan, IROS 2019), model-labelled "
    "photos, and scenes composed of both; ImageNet encoder from timm",
    "license": "Apache-2.0; the model card gives the terms of its data",
    "data_fingerprint": "",
    "strength": (0, 0, 2),  # so that `safe` recolouring only turns doubtful water into sky
}


def once(folder: Path, fill: Callable[[Path], None]) -> Path:
    """Make a folder whole, unless an earlier run did."""
    if not folder.exists():
        unfinished = folder.with_suffix(".partial")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        fill(unfinished)
        unfinished.rename(folder)
    return folder


def write_masks(data: Path, work: Path, folder: Path) -> None:
    teacher = Teacher(data, work)
    save_file(teacher.head.state_dict(), work / HEAD_FILE.name)
    for kind in KINDS:
        (folder / kind).mkdir()
        for path in photos(data, kind):
            cv2.imwrite(str(folder / kind / f"{path.stem}.png"), label(teacher, path))


def write_start(folder: Path) -> None:
    """Without what it learnt from each cell's height, which was that low means water."""
    model, info = load_model(START), read_model_info(START)
    torch.nn.init.zeros_(model.get_parameter("decoder.slope"))
    save_model(model, info, folder / "model.safetensors")


def train(pictures: Path, start: Path, options: str, run: Path, folder: Path) -> None:
    """Keeps the last weights, as the best on MaSTr need not be the best elsewhere."""
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    command = ["--nproc-per-node", "auto", "-m", "usvs_ext", "train", pictures, "--out", run]
    command += ["--recipe", "any-water", "--model", start, "--resume", *options.split()]
    words = [sys.executable, *launcher, *map(str, command)]
    subprocess.run(words, check=True, env=os.environ | KEEP_MEMORY)
    model, last = load_model(run / "best.safetensors"), load_file(run / "last.safetensors")
    model.load_state_dict({key: last[f"model/{key}"] for key in model.state_dict()})
    save_model(model, read_model_info(run / "best.safetensors"), folder / "model.safetensors")


def write_mean(trained: list[Path], pictures: Path, folder: Path) -> None:
    info = read_model_info(trained[0])
    save_model(mean_of(trained, pictures), info, folder / "model.safetensors")


def write_weights(trained: list[Path], pictures: Path, folder: Path) -> None:
    info = replace(read_model_info(trained[0]), **SHIPPED)  # type: ignore[arg-type]
    save_model(mean_of(trained, pictures), info, folder / BUNDLED_MODEL.name)
    export(folder / BUNDLED_MODEL.name, folder / BUNDLED_ONNX.name)
    export(folder / BUNDLED_MODEL.name, folder / BUNDLED_INT8.name, int8=pictures)


def main(data: Path, work: Path) -> None:
    masks = once(work / "masks", partial(write_masks, data, work))
    materials = functools.cache(lambda: Materials.gather(data, masks))
    models = [once(work / "start", write_start) / "model.safetensors"]

    def fill_set(name: str, folder: Path) -> None:
        write_set(SETS[name], materials(), data, folder)

    def go_through(stages: dict[str, tuple[str, str]]) -> Path:
        """Adds each stage's model, and gives the last one's set."""
        for name, (set_name, options) in stages.items():
            pictures = once(work / f"{set_name}-set", partial(fill_set, set_name))
            stage = partial(train, pictures, models[-1], options, work / f"{name}-run")
            models.append(once(work / name, stage) / "model.safetensors")
        return pictures

    pictures = go_through(FIRST_STAGES)
    mean = once(work / "mean", partial(write_mean, models[-2:], pictures)) / "model.safetensors"
    models.append(mean)
    pictures = go_through(LAST_STAGES)
    parts = [models[-1], mean, mean]
    print("Made", once(work / "weights", partial(write_weights, parts, pictures)))


if __name__ == "__main__":
    os.environ["OPENCV_FOR_THREADS_NUM"] = "1"  # as each core has a process of its own
    typer.run(main)

"""Masks in the forms that the official evaluators of LaRS and MODS take."""

from collections import Counter
from contextlib import closing
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from usvs_ext.core.ahead import ahead
from usvs_ext.core.errors import InputError, refuse
from usvs_ext.core.files import (
    PathLike,
    atomic_fill,
    check_fresh_folder,
    list_files,
    read_lines,
    user_path,
)
from usvs_ext.core.progress import OnStep, stay_quiet
from usvs_ext.evaluation.predictors import LARS_COLORS, by_role
from usvs_ext.evaluation.protocols import mods
from usvs_ext.inference.segmenter import Segmenter
from usvs_ext.media.pictures import PICTURE_SUFFIXES, UInt8Array, read_picture


def write_submission(
    data: PathLike, out: PathLike, segmenter: Segmenter | None = None, on_step: OnStep = stay_quiet
) -> tuple[int, int]:
    """Write an RGB mask for each frame of MODS, or of a split of LaRS.

    Returns how many there are, and how many of them are of unusable frames, and so all obstacle.
    """
    data, out = user_path(data), user_path(out)
    check_fresh_folder(out)
    if mods.is_in(data):
        colors = np.array(mods.COLORS, np.uint8)
        frames = [(case.name, case.picture) for case in mods.cases(data)]
    elif (data / "images").is_dir():
        colors = np.array(LARS_COLORS, np.uint8)
        paths = list_files(data / "images", PICTURE_SUFFIXES)
        frames = [(path.stem, partial(read_picture, path)) for path in paths]
        listed = read_lines(data / "image_list.txt") if (data / "image_list.txt").exists() else []
        missing = sorted({*listed} - {path.stem for path in paths})
        refuse([f"{data}/images has no picture {name}" for name in missing])
    else:
        raise InputError(
            f"{data} has neither MODS's mods.json nor images/: of LaRS, give val or test"
        )
    for name, count in Counter(name for name, _ in frames).items():
        if count > 1:
            raise InputError(f"{count} pictures would share the mask {name}.png")

    segmenter, unusable = segmenter or Segmenter(), 0
    results = ahead((name, segmenter(picture())) for name, picture in frames)
    with atomic_fill(out) as top, closing(results):
        for done, (name, result) in enumerate(results, 1):
            unusable += result.status != "ok"
            _write_in_colour(top / f"{name}.png", by_role(result.mask, result.classes), colors)
            on_step(done / len(frames), f"{done}/{len(frames)} frames")
    return len(frames), unusable


def _write_in_colour(path: Path, mask: UInt8Array, colors: UInt8Array) -> None:
    """With OpenCV, whose colour PNGs take half the time of Pillow's."""
    table = np.zeros((256, 1, 3), np.uint8)
    table[: len(colors), 0] = colors[:, ::-1]
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(cv2.imencode(".png", cv2.applyColorMap(mask, table))[1].tobytes())

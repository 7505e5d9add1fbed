"""Data for the tests: small drawn sets and videos, and the way to the public sets."""

import json
import os
import shutil
import subprocess
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from usvs_ext.data.scenes import draw_scene

_COCO = {
    "images": [{"id": 1, "file_name": "C:\\upload\\a.jpg", "width": 96, "height": 64}],
    "categories": [{"id": 3, "name": "buoy"}],
    "annotations": [{"image_id": 1, "category_id": 3, "bbox": [24, 40, 12, 8], "segmentation": []}],
}
_VOC = (
    "<annotation>\n<size><width>96</width><height>64</height></size>\n<object><name>buoy</name>"
    "<bndbox><xmin>24</xmin><ymin>40</ymin><xmax>36.0</xmax><ymax>48</ymax></bndbox></object>\n"
    "</annotation>\n"
)
_RECTANGLE = {"label": "buoy", "shape_type": "rectangle", "points": [[36, 40], [24, 48]]}
BOX_EXPORTS = {
    "yolo": ("train/images/a.jpg", "train/labels/a.txt", "0 0.3125 0.6875 0.125 0.125\n"),
    "darknet": ("obj_train_data/a.jpg", "obj_train_data/a.txt", "0 0.3125 0.6875 .125 .125\n7\n"),
    "yolo polygon": ("images/a.jpg", "labels/a.txt", "0 .25 .625 .375 .625 .3 .75\n"),
    "coco": ("images/a.jpg", "annotations/instances_default.json", json.dumps(_COCO, indent=1)),
    "voc": ("JPEGImages/a.jpg", "Annotations/a.xml", _VOC),
    "mot": ("img1/000001.jpg", "gt/gt.txt", "1,5,24,40,12,8,0,9,1.0\n"),
    "labelme": ("a.jpg", "a.json", json.dumps({"shapes": [_RECTANGLE], "imagePath": "a.jpg"})),
}
"""A 96×64 picture's path, and the path and text of its box from (24, 40) to (36, 48)."""


def public_data():
    folder = Path(os.environ.get("USVS_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not folder.is_dir():
        pytest.skip("set USVS_DATA to the folder of public data sets")
    return folder


@cache
def scene(seed, size=(64, 96)):
    return draw_scene(seed, size)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path)


def write_pairs(
    folder, names, pictures="images/{}.png", masks="masks/{}.png", change=lambda m: m, first=0
):
    for seed, name in enumerate(names, first):
        save(folder / pictures.format(name), scene(seed).picture)
        save(folder / masks.format(name), change(scene(seed).mask.copy()))


def write_set(folder, train=8, val=2):
    """A split set with a list of its classes."""
    write_pairs(folder / "train", range(train))
    write_pairs(folder / "val", range(val), first=train)
    (folder / "classes.txt").write_text("obstacle\nwater\nsky\n")
    return folder


def write_video(path, frames, rate=10):
    from usvs_ext.media.video import VideoWriter  # PyAV, which a GPU's benchmarks can do without

    with closing(VideoWriter(path)) as writer:
        for i, frame in enumerate(frames):
            writer.write(np.ascontiguousarray(frame), i / rate)
    return path


def ffmpeg(*arguments):
    if not shutil.which("ffmpeg"):
        pytest.skip("needs ffmpeg")
    words = [word for a in arguments for word in (a.split() if isinstance(a, str) else [a])]
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *words], check=True)
    return arguments[-1]


def panning(count, size=(96, 128)):
    """Frames that all differ, as a live camera's do."""
    wide = scene(0, (size[0], size[1] + count)).picture
    return [wide[:, i : i + size[1]] for i in range(count)]


def write_labelme(path, shapes, picture=True, **fields):
    """``shapes`` are (label, type, points)."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if picture:
        save(path.with_suffix(".jpg"), scene(0).picture)
    listed = [
        {"label": name, "shape_type": kind, "points": points} for name, kind, points in shapes
    ]
    document = {"shapes": listed, "imagePath": f"{path.stem}.jpg", "imageData": None} | fields
    path.write_text(json.dumps(document))

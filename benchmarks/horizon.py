"""How well a model's masks give the horizon, and the bound that a shore puts on the tilt.

python benchmarks/horizon.py [--photos FOLDER_OF_OPEN_SEAS] [--model FILE]
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import typer

from usvs_ext import Camera, Segmenter
from usvs_ext.cli.common import print_table
from usvs_ext.core.model_info import MARITIME_CLASSES
from usvs_ext.data.synthetic.compositing import Stage
from usvs_ext.data.synthetic.noise import fractal_noise
from usvs_ext.data.synthetic.sprites import draw_shore_face
from usvs_ext.media.pictures import read_picture
from usvs_ext.navigation.camera import OPTICAL_TO_BODY

sys.path.append(str(Path(__file__).parents[1] / "python_tests"))
from worlds import World, turn

SIZE, FOV, SCENES = (384, 512), 80, 200
PHOTO_FOV, CROP_FOV, CROP = 70, 54, (270, 480)
"""The photos' lens is not known, so one is assumed. Crops are narrower, to stay inside them."""


def drawn(rng, pitch, roll, shore):
    mask = World(shore=shore).mask(2, FOV, turn(pitch, roll), SIZE)
    y, x = np.indices(SIZE)
    line = np.polyval(np.polyfit(x[0], (mask == 1).argmax(0), 1), x)
    distance = 1 / ((y - line).clip(0) / SIZE[0] + 0.05)
    waves = fractal_noise(rng, (x / SIZE[1] - 0.5) * distance * 8, distance * 12, 4)
    sky = np.add((200, 215, 235), (y - line)[..., None] * (0.35, 0.25, 0.05))
    water = np.multiply((40, 85, 115), 1 + 0.15 * waves[..., None])
    picture = np.choose(mask[..., None], [draw_shore_face(rng, SIZE), water, sky])
    stage = Stage(picture.clip(0, 255), mask, MARITIME_CLASSES, rng)
    stage.recolor()
    if np.isfinite(shore):
        stage.mirror()
    return stage.color.clip(0, 255).astype(np.uint8)


def on_drawn_scenes(segment, shores):
    """Each scene's horizon, and its true pitch and roll."""
    for seed in range(SCENES):
        rng = np.random.default_rng(seed)
        tilt = rng.uniform(-8, 15), rng.uniform(-12, 12)
        picture = drawn(rng, *tilt, rng.choice(shores))
        yield segment(picture, Camera(2, fov=FOV)).horizon, tilt


def crop(photo, rotation):
    """What a narrower camera, turned so from the photo's own, would have seen."""

    def matrix(size, fov):
        focal = size[1] / 2 / np.tan(np.radians(fov) / 2)
        return np.array([[focal, 0, (size[1] - 1) / 2], [0, focal, (size[0] - 1) / 2], [0, 0, 1]])

    optical = OPTICAL_TO_BODY.T @ rotation @ OPTICAL_TO_BODY
    warp = matrix(photo.shape, PHOTO_FOV) @ optical @ np.linalg.inv(matrix(CROP, CROP_FOV))
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(photo, warp, CROP[::-1], None, flags, cv2.BORDER_REFLECT)


def on_photos(segment, folder):
    """The truth is the whole photo's own horizon, turned by a known amount."""
    rng = np.random.default_rng(0)
    for path in sorted(folder.iterdir())[::8]:  # which training leaves out
        photo, moved = read_picture(path), turn(rng.uniform(-3, 3), rng.uniform(-6, 6))
        own = segment(photo, Camera(2, fov=PHOTO_FOV)).horizon
        if own is None or own.pitch is None:
            yield None, (0, 0)
            continue
        up = (turn(own.pitch, own.roll) @ moved)[2]
        tilt = np.degrees([np.arcsin(-up[0]), np.arctan2(up[1], up[2])])
        yield segment(crop(photo, moved), Camera(2, fov=CROP_FOV)).horizon, tilt


def row(name, pairs):
    errors = [h.angle_from(*tilt) for h, tilt in pairs if h and h.pitch is not None]
    inside = [h.allows(*tilt) for h, tilt in pairs if h]
    spread = np.percentile(errors, [50, 95]).tolist() if errors else [None, None]
    return [name, len(pairs), len(errors), *spread, f"{sum(inside)} of {len(inside)}"]


def main(photos: Path | None = None, model: str | None = None):
    segment = Segmenter(model)
    sets = {
        "drawn seas": on_drawn_scenes(segment, [np.inf]),
        "drawn shores": on_drawn_scenes(segment, [10, 30, 100, 400]),
    } | ({"photos": on_photos(segment, photos)} if photos else {})
    header = ["", "views", "sure", "median error", "p95", "truth inside the bound"]
    print_table(header, [row(name, list(pairs)) for name, pairs in sets.items()])


if __name__ == "__main__":
    typer.run(main)

"""Drawn seas and walls, which a guarded run rehearses and is checked on."""

import functools

import numpy as np

from usvs_ext.core.model_info import MARITIME_CLASSES
from usvs_ext.data.scenes import draw_scene
from usvs_ext.data.synthetic.compositing import Stage, restage
from usvs_ext.data.synthetic.sprites import draw_buoy, draw_shore_face
from usvs_ext.media.pictures import UInt8Array

SIZE, BUOYS_A_SEA, BUOY_WIDTHS = (384, 512), 14, (0.008, 0.03)
CLEAR_OF_THE_SHORE = 0.03, 0.35
"""How far below the waterline a buoy floats, in shares of the height."""
WALL_EVERY = 4
CHECKED, REHEARSED = range(12), range(100, 148)
"""Seeds. No view that is checked is ever trained on."""


@functools.cache
def drawn_view(seed: int) -> tuple[UInt8Array, UInt8Array]:
    """A picture and its mask in ``MARITIME_CLASSES``: a sea with buoys, or now and then a wall."""
    rng = np.random.default_rng(seed)
    if seed % WALL_EVERY == 0:
        return draw_shore_face(rng, SIZE).clip(0, 255).astype(np.uint8), np.zeros(SIZE, np.uint8)
    scene = draw_scene(seed, SIZE, buoys=0)
    stage = Stage(*restage(scene.picture, scene.mask, MARITIME_CLASSES, rng), MARITIME_CLASSES, rng)
    waterline = stage.line
    for _ in range(BUOYS_A_SEA):
        stage.line = waterline + rng.uniform(*CLEAR_OF_THE_SHORE) * stage.height
        stage.float(draw_buoy(rng, stage.span(*BUOY_WIDTHS)), 0)
    return stage.color.clip(0, 255).astype(np.uint8), stage.mask

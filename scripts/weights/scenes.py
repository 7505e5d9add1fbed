"""The kinds of composed scene, and how often each is drawn."""

import cv2
import numpy as np
from materials import Labelled, Materials, pick
from numpy.random import Generator
from sources import OBSTACLE, WATER
from waterside import Waterside

from usvs_ext.core.model_info import BUNDLED_SIZE, MARITIME_CLASSES
from usvs_ext.data.synthetic.compositing import restage
from usvs_ext.data.synthetic.sprites import draw_buoy, draw_post

HEIGHT, WIDTH = BUNDLED_SIZE
OTHER_WATER = 0.35
"""The share of views whose water is replaced by a nearer photo's."""


def compose(materials: Materials, rng: Generator) -> Labelled:
    kinds, odds = zip(*KINDS.items(), strict=True)
    return kinds[rng.choice(len(kinds), p=np.divide(odds, sum(odds)))](materials, rng)


def _water(materials: Materials, rng: Generator, gulf: int, sea: int, harbour: int) -> Waterside:
    """A real view with these odds, cut so that its horizon lies at any height."""
    sources = materials.labelled["mastr"], materials.labelled["open-sea"], materials.harbours
    odds = np.array([gulf, sea, harbour])
    while True:
        picture, mask = pick(rng, sources[rng.choice(3, p=odds / odds.sum())])
        kept = round(len(mask) * rng.uniform(0.65, 1))
        top = rng.choice([0, len(mask) - kept, len(mask) - kept])
        picture, mask = _at_input_size(picture[top : top + kept], mask[top : top + kept])
        water = mask == WATER
        if water.mean() > 0.25 and not water[: HEIGHT // 10].any() and picture.mean() > 35:
            scene = Waterside((picture, mask), materials, rng)
            if rng.random() < OTHER_WATER:
                scene.other_water()
            return scene


def _at_input_size(picture: np.ndarray, mask: np.ndarray) -> Labelled:
    return (
        cv2.resize(picture, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC),
        cv2.resize(mask, (WIDTH, HEIGHT), interpolation=cv2.INTER_NEAREST_EXACT),
    )


def _finished(scene: Waterside) -> Labelled:
    return scene.color.clip(0, 255).astype(np.uint8), scene.mask


def _with_traffic(scene: Waterside, crowding: float, deck: float) -> Labelled:
    rng = scene.rng
    for least, most, count in ((0.015, 0.06, 1.2), (0.06, 0.5, 0.4)):
        for _ in range(rng.poisson(count * crowding)):
            scene.moor(least, most)
    for least, most, count in ((0.006, 0.025, 3), (0.02, 0.07, 1.2)):
        for _ in range(rng.poisson(count * crowding)):
            scene.float(draw_buoy(rng, scene.span(least, most)), OBSTACLE)
    if rng.random() < 0.12 * min(1, crowding):
        scene.moor(0.4, 1.3, near=True)
    if rng.random() < 0.08 * min(2, crowding):
        tall = round(HEIGHT * rng.uniform(0.2, 1))
        scene.float(draw_post(rng, scene.span(0.015, 0.14), tall), OBSTACLE, near=True)
    if rng.random() < deck:
        scene.deck()
    return _finished(scene)


def _canal(materials: Materials, rng: Generator) -> Labelled:
    scene = _water(materials, rng, gulf=2, sea=3, harbour=1)
    scene.far_shore()
    for side, chance in zip(rng.permutation([-1, 1]), (0.75, 0.4), strict=True):
        if rng.random() < chance:
            scene.wall(side)
    if rng.random() < 0.12:
        scene.wall(0)
    elif rng.random() < 0.25:
        scene.treetops()
    if rng.random() < 0.85:
        scene.calm()
    else:
        scene.mirror()
    return _with_traffic(scene, crowding=0.6, deck=0.2)


def _quay(materials: Materials, rng: Generator) -> Labelled:
    scene = _water(materials, rng, gulf=1, sea=1, harbour=3)
    scene.wall(rng.integers(-1, 2))
    if rng.random() < 0.6:
        scene.mirror()
    return _with_traffic(scene, crowding=0.6, deck=0.25)


def _under_way(materials: Materials, rng: Generator) -> Labelled:
    scene = _water(materials, rng, gulf=2, sea=3, harbour=2)
    if rng.random() < 0.3:
        scene.recolor()
    if rng.random() < 0.15:
        scene.glints()
    return _with_traffic(scene, crowding=1.2, deck=0.6)


def _low_down(materials: Materials, rng: Generator) -> Labelled:
    """From a small boat, whose nearest waves are as large as any obstacle."""
    scene = _water(materials, rng, gulf=2, sea=2, harbour=3)
    if rng.random() < 0.7:
        scene.far_shore()
    scene.swell()
    return _with_traffic(scene, crowding=0.6, deck=0.1)


def _moorings(materials: Materials, rng: Generator) -> Labelled:
    """Many small things at once, as each fills so little of a picture. Some are on dark water."""
    scene = _water(materials, rng, gulf=3, sea=3, harbour=2)
    if rng.random() < 0.4:
        scene.far_shore()
    if rng.random() < 0.3:
        scene.mirror()
    if rng.random() < 0.35:
        scene.color = 255 * (scene.color.clip(0) / 255) ** rng.uniform(1.2, 2)
    return _with_traffic(scene, crowding=3, deck=0.15)


def _gale(materials: Materials, rng: Generator) -> Labelled:
    scene = _water(materials, rng, gulf=0, sea=1, harbour=0)
    scene.whitecaps()
    picture, mask = _with_traffic(scene, crowding=rng.choice([0, 0.6]), deck=0.1)
    swell = np.sin(scene.x / scene.span(0.08, 0.4) + rng.uniform(0, 7)) * rng.uniform(0, 9)
    rows = np.float32(scene.y + swell).clip(0, HEIGHT - 1)
    ways = (picture, cv2.INTER_LINEAR), (mask, cv2.INTER_NEAREST)
    picture, mask = (cv2.remap(x, scene.x.copy(), rows, way) for x, way in ways)
    return picture, mask


def _aground(materials: Materials, rng: Generator) -> Labelled:
    scene = _water(materials, rng, gulf=1, sea=1, harbour=1)
    if rng.random() < 0.35:
        scene.fill_view()
        return _finished(scene)
    if rng.random() < 0.7:
        scene.far_shore()
    scene.dry_up()
    return _finished(scene)


def _restaged(materials: Materials, rng: Generator) -> Labelled:
    view = _at_input_size(*pick(rng, materials.labelled["mastr"]))
    return restage(*view, MARITIME_CLASSES, rng)


KINDS = {
    _canal: 32,
    _quay: 9,
    _under_way: 14,
    _low_down: 10,
    _moorings: 18,
    _gale: 7,
    _aground: 7,
    _restaged: 6,
}

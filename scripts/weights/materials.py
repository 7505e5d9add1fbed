"""Real things to build scenes of: waters, shores, surfaces, and boats cut from their photos."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
from numpy.random import Generator
from sources import OBSTACLE, SKY, WATER, mastr_frames, mastr_mask, photos, read_mask

from usvs_ext.core.model_info import UNKNOWN
from usvs_ext.data.synthetic.sprites import log_uniform
from usvs_ext.media.pictures import UInt8Array, read_picture

Labelled = tuple[UInt8Array, UInt8Array]
Choice = TypeVar("Choice")
KINDS = ("boats", "open-sea", "dry", "surroundings")
LEAST_VARIETY = 28
"""A cut-out whose levels spread less is most likely a piece of water or cloud."""
LEAST_SPRITE, GRABCUT_SIDE = 900, 160
"""A cut-out's least area, and the size at which its outline is found, in pixels."""
LEAST_STRETCH = 70, 180
"""The height and width of a piece of foreground that is worth keeping."""
LIVELY_WATER = 14
"""The spread of levels for which a stretch of water is listed once more."""
MISLABELLED = {
    *(610, 655, 743, 785, 912, 991, 999, 1003, 1007, 1067, 1070, 1090, 1104, 1118, 1125, 1135),
    *(1137, 1139, 1143, 1150, 1191, 1225, 1230, 1269, 1277, 1311, 1313, 1315, 1322, 1333, 1346),
}
"""Boat photos from which nothing is cut. A model looked at each piece, and saw in these water
that would be taught as obstacle, or the reverse."""


@dataclass
class Materials:
    labelled: dict[str, list[Labelled]]
    """By kind of photo, with ``mastr`` for its frames."""
    harbours: list[Labelled]
    """The boat photos that were taken from near the water."""
    shores: list[Labelled]
    """Views that end where land might meet water. The greener, the more often one is listed."""
    waters: list[UInt8Array]
    """Stretches of nothing but water. The more lively, the more often one is listed."""
    solids: list[UInt8Array]
    """Stretches of nothing but boats, quays and beaches."""
    textures: list[UInt8Array]
    sprites: list[UInt8Array]

    @classmethod
    def gather(cls, data: Path, masks: Path) -> "Materials":
        labelled = {
            kind: [(read_picture(p), read_mask(masks / kind / f"{p.stem}.png")) for p in paths]
            for kind in KINDS
            for paths in [photos(data, kind)]
        }
        labelled["mastr"] = [(read_picture(p), mastr_mask(p)) for p in mastr_frames(data)]
        boats = labelled["boats"]
        harbours = [view for view in boats if _is_from_the_water(view[1])]
        views = [_top(view, 0.58) for view in labelled["surroundings"]]
        views += [_top(view, (view[1] == WATER).any(1).argmax() / len(view[1])) for view in boats]
        shores = [
            view
            for view in views
            if len(view[1]) > 100 and (view[1][-10:] == OBSTACLE).mean() > 0.75
            for _ in range(1 + int(16 * _greenness(view[0])))
        ]
        numbers = (int(path.stem) for path in photos(data, "boats"))
        sound = [view for n, view in zip(numbers, boats, strict=True) if n not in MISLABELLED]
        waters = [
            water
            for view in sound
            for water in _foreground(view, WATER)
            for _ in range(1 + int(water.mean(2).std() / LIVELY_WATER))
        ]
        solids = [solid for view in sound for solid in _foreground(view, OBSTACLE)]
        textures = [read_picture(path) for path in photos(data, "textures")]
        sprites = [sprite for view in sound for sprite in _cut_out(*view)]
        return cls(labelled, harbours, shores, waters, solids, textures, sprites)

    def surface(self, rng: Generator) -> UInt8Array:
        """A texture, or now and then a piece of a boat or of a dry photo."""
        if rng.random() < 0.75:
            return pick(rng, self.textures if rng.random() < 0.8 else self.solids)
        picture, mask = pick(rng, self.labelled["dry"])
        side = round(min(mask.shape) * log_uniform(rng, 0.3, 0.7))
        left = rng.integers(mask.shape[1] - side)
        return picture[-side:, left : left + side]


def pick(rng: Generator, choices: Sequence[Choice]) -> Choice:
    return choices[rng.integers(len(choices))]


def _top(view: Labelled, share: float) -> Labelled:
    rows = round(len(view[1]) * share)
    return view[0][:rows], view[1][:rows]


def _greenness(picture: UInt8Array) -> float:
    red, green, blue = picture[::4, ::4].astype(int).transpose(2, 0, 1)
    return float(((green > blue + 10) & (green > red - 5)).mean())


def _is_from_the_water(mask: UInt8Array) -> bool:
    water, quarter = mask == WATER, len(mask) // 4
    return water[-quarter:].mean() > 0.75 and not water[:quarter].any()


def _foreground(view: Labelled, label: int) -> list[UInt8Array]:
    """The largest rectangle of one class that stands on the bottom edge, if it is large enough."""
    (picture, mask), (least_height, least_width) = view, LEAST_STRETCH
    heights = np.cumprod(mask[:-2][::-1] == label, 0).sum(0)
    windows = [
        np.s_[-2 - height : -2, left:right]
        for left in range(2, mask.shape[1] - least_width, 16)
        for right in range(left + least_width, mask.shape[1], 16)
        if (height := heights[left:right].min()) >= least_height
    ]
    return [max((picture[window] for window in windows), key=np.size)] if windows else []


def _cut_out(picture: UInt8Array, mask: UInt8Array) -> list[UInt8Array]:
    """Each obstacle that stands alone on water, as a sprite with premultiplied alpha."""
    maybe = ((mask == OBSTACLE) | (mask == UNKNOWN)).view(np.uint8)
    count, pieces, stats, _ = cv2.connectedComponentsWithStats(maybe)
    sprites = []
    for i in range(1, count):
        left, top, width, height, _ = stats[i]
        if min(left, top, mask.shape[1] - left - width, mask.shape[0] - top - height) < 4:
            continue
        box = np.s_[top - 4 : top + height + 4, left - 4 : left + width + 4]
        piece, labels = pieces[box] == i, mask[box]
        core = piece & (labels == OBSTACLE)
        if core.sum() < LEAST_SPRITE or (labels[-1] == SKY).any():
            continue
        alpha = _outline(picture[box], piece, core)
        x, y, width, height = cv2.boundingRect((alpha > 0.5).view(np.uint8))
        is_solid = alpha.sum() > 0.25 * max(width * height, LEAST_SPRITE)
        if is_solid and picture[box][alpha > 0.5].std() > LEAST_VARIETY:
            sprite = np.dstack([picture[box], np.full(alpha.shape, 255)]) * alpha[..., None]
            sprites.append(sprite[y : y + height, x : x + width].astype(np.uint8))
    return sprites


def _outline(picture: UInt8Array, piece: np.ndarray, core: np.ndarray) -> np.ndarray:
    """The piece's opacity, less the water that the teacher's coarse mask takes in."""
    seeds = np.select([core, piece], [cv2.GC_PR_FGD, cv2.GC_PR_BGD], cv2.GC_BGD).astype(np.uint8)
    depth = cv2.distanceTransform(core.view(np.uint8), cv2.DIST_L2, 3)
    seeds[depth > 0.6 * depth.max()] = cv2.GC_FGD
    scale = min(1, GRABCUT_SIDE / max(seeds.shape))
    small = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    seeds = cv2.resize(seeds, small.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    cv2.grabCut(small, seeds, None, None, None, 2, cv2.GC_INIT_WITH_MASK)
    inside = np.isin(seeds, (cv2.GC_FGD, cv2.GC_PR_FGD)).astype(np.float32)
    return cv2.GaussianBlur(cv2.resize(inside, picture.shape[1::-1]), (0, 0), 0.7)

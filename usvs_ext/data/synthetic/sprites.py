"""Drawn things to put into training pictures: buoys, boats, posts and the face of a shore.

All but the shore are (H, W, 4) uint8 sprites with premultiplied alpha, standing on their last row.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from usvs_ext.data.synthetic.noise import Field, flat_noise
from usvs_ext.media.pictures import UInt8Array

GREENS = ((30, 120, 70), (25, 95, 65), (45, 150, 95))
"""Half of all channel marks are green, and they are the ones that look most like water."""
PAINTS = ((200, 45, 35), (235, 190, 40), (235, 110, 35), (30, 55, 120), *GREENS)
LEAVES = ((70, 100, 35), (45, 70, 45), (125, 115, 80), (130, 150, 50), (110, 105, 100))
POSTS = ((110, 100, 80), (120, 122, 112), (60, 55, 45), (165, 160, 150))
DRAWN_AT = 96
"""Smaller sprites are drawn with a side of this many pixels, and shrunk."""


def log_uniform(rng: Generator, low: float, high: float) -> float:
    """A random scale."""
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def paint(rng: Generator, white: float) -> list[float]:
    """A colour: white with this chance, else dark or a signal colour."""
    base = PAINTS[rng.integers(len(PAINTS))] if rng.random() < 0.55 else (38, 42, 42)
    base = (235, 235, 230) if rng.random() < white else base
    return list((np.array(base) * rng.uniform(0.65, 1.08) + rng.normal(0, 5, 3)).clip(0, 255))


class _Sprite:
    """A canvas on which x and y run from 0 to 1, and y = 1 is the waterline."""

    def __init__(self, rng: Generator, height: int, width: int) -> None:
        self.rng, self.size = rng, (width, height)
        self.extent = np.ceil(np.array(self.size) * max(1, DRAWN_AT / max(self.size))).astype(int)
        self.pixels = np.zeros((self.extent[1], self.extent[0], 4), np.uint8)

    def polygon(self, points: Sequence[Sequence[float]], color: list[float]) -> None:
        corners = (np.array(points) * self.extent).astype(np.int32)
        cv2.fillPoly(self.pixels, [corners], [*color, 255])

    def box(self, left: float, top: float, right: float, bottom: float, color: list[float]) -> None:
        self.polygon([(left, top), (right, top), (right, bottom), (left, bottom)], color)

    def band(self, top: float, bottom: float, color: list[float]) -> None:
        """Repaint what is already drawn between two heights."""
        rows = self.pixels[int(top * self.extent[1]) : math.ceil(bottom * self.extent[1])]
        rows[rows[..., 3] > 0, :3] = color

    def finished(self) -> UInt8Array:
        shape = self.pixels.shape[:2]
        shade = flat_noise(self.rng, shape, shape, 4, 0.5) * self.rng.uniform(0.02, 0.16)
        self.pixels[..., :3] = (self.pixels[..., :3] * (0.95 + shade[..., None])).clip(0, 255)
        shrunk = cv2.resize(self.pixels, self.size, interpolation=cv2.INTER_AREA)
        return np.asarray(shrunk, np.uint8)[:, :: self.rng.choice([-1, 1])]


def draw_buoy(rng: Generator, width: int) -> UInt8Array:
    """A ball, cone, can or spar, or a low lump such as a log or a swimmer."""
    sprite = _Sprite(rng, max(2, round(width * log_uniform(rng, 0.45, 3))), width)
    if rng.random() < 0.5:
        turn = np.linspace(0, 2 * np.pi, 16, endpoint=False)
        reach = 1 - rng.random(16) * rng.choice([0, 0.3])
        outline = np.column_stack([0.5 + 0.5 * reach * np.cos(turn), 0.6 + 0.6 * np.sin(turn)])
        sprite.polygon(outline.tolist(), paint(rng, 0.35))
    else:
        inset, color = rng.uniform(0, 0.45), paint(rng, 0.25)
        sprite.polygon([(inset, 0), (1 - inset, 0), (0.85, 1), (0.15, 1)], color)
        sprite.box(0, rng.uniform(0.6, 1), 1, 1, color)
    if rng.random() < 0.5:
        top = rng.uniform(0, 0.8)
        sprite.band(top, top + rng.uniform(0.15, 0.4), paint(rng, 0.3))
    return sprite.finished()


def draw_boat(rng: Generator, width: int) -> UInt8Array:
    """A hull, most often plain white, with cabins, windows, fenders and poles."""
    sprite = _Sprite(rng, max(3, round(width * log_uniform(rng, 0.25, 0.9))), width)
    deck, hull = rng.uniform(0.3, 0.75), paint(rng, 0.75)
    for _ in range(rng.integers(0, 7)):
        x = rng.uniform(0.1, 0.85)
        sprite.box(x, rng.uniform(0, deck), x + rng.uniform(0, 0.015), 0.9, paint(rng, 0.5))
    left, right, floor = rng.uniform(0.02, 0.3), rng.uniform(0.55, 0.85), deck + 0.05
    for _ in range(rng.integers(0, 3)):
        roof, rake = floor * rng.uniform(0.3, 0.7), rng.uniform(0, 0.1)
        cabin = [(left, floor), (left + 0.02, roof), (right - rake, roof), (right, floor)]
        sprite.polygon(cabin, hull if rng.random() < 0.7 else paint(rng, 0.3))
        panes = np.linspace(left + 0.04, right - rake, rng.integers(2, 7))
        glass = list(rng.uniform(15, 110) + rng.uniform(0, 25, 3))
        for x in panes[:-1]:
            top, bottom = roof + np.array([0.2, 0.6]) * (floor - roof)
            sprite.box(x, top, x + 0.75 * (panes[1] - panes[0]), bottom, glass)
        left, right, floor = left + 0.05, right - 0.15, roof
    bow, sheer = rng.uniform(0.72, 0.97), deck * rng.uniform(0.7, 1)
    sprite.polygon([(0, deck), (0.5, deck), (1, sheer), (bow, 1), (0.04, 1)], hull)
    for top in (rng.uniform(deck, 1), rng.uniform(0.93, 0.98)):
        if rng.random() < 0.6:
            sprite.band(top, top + rng.uniform(0.01, 0.07), paint(rng, 0))
    for x in rng.uniform(0.05, 0.7, rng.integers(0, 4)):
        sprite.box(x, deck + 0.05, x + 0.025, (deck + 1) / 2, paint(rng, 0.3))
    return sprite.finished()


def draw_post(rng: Generator, width: int, height: int) -> UInt8Array:
    """A pile or a pier's end: weathered, and lit from one side."""
    size, base = (height, width), POSTS[rng.integers(len(POSTS))]
    grain = flat_noise(rng, size, (width * log_uniform(rng, 1, 8), width), 5, rng.uniform(0.5, 0.9))
    light = rng.uniform(0.5, 1.3) + np.linspace(-1, 1, width) * rng.uniform(-0.3, 0.3)
    shade = light * (1 + grain * rng.uniform(0.02, 0.12))
    shade[int(height * rng.uniform(0.7, 1.2)) :] *= rng.uniform(0.5, 0.9)  # wet
    color = (shade[..., None] * base).clip(0, 255)
    return np.dstack([color, np.full(size, 255)]).astype(np.uint8)


def draw_shore_face(rng: Generator, size: tuple[int, int]) -> Field:
    """Woods, with trunks and walls among them, as (H, W, 3) values in 0–255."""
    height, width = size
    cell = width * log_uniform(rng, 0.04, 0.25)
    leaves = flat_noise(rng, size, (cell * rng.uniform(0.6, 2), cell), 7, rng.uniform(0.65, 1))
    leaves *= rng.uniform(0.2, 0.55) / (leaves.std() + 1e-6)
    patches = (6, 10)
    colors = np.array(LEAVES)[rng.choice(rng.integers(0, len(LEAVES), 2), patches)]
    colors = colors * rng.uniform(0.5, 1.25) * rng.uniform(0.75, 1.25, (*patches, 1))
    face = cv2.resize(colors.astype(np.float32), (width, height)) * np.exp(leaves)[..., None]
    for _ in range(rng.choice([0, 0, 8, 40])):
        wide, tall = (width * log_uniform(rng, 0.003, 0.14) for _ in "xy")
        x, y = int(rng.integers(width)), int(height * rng.random() ** 0.5)
        wall = face[max(0, y - int(tall)) : y, x : x + math.ceil(wide)]
        wall[:] = 0.1 * wall + 0.9 * np.array(paint(rng, 0.6), np.float32)
        step = int(rng.integers(5, 14))
        wall[
            (np.arange(len(wall)) % step > step // 2)[:, None]
            & (np.arange(wall.shape[1]) % step > step // 2)
        ] *= rng.uniform(0.3, 1)
    return np.asarray(face.clip(0, 255), np.float32)

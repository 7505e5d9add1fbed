"""Building on a real stretch of water: shores, walls, pontoons and decks, with the mask kept true.

Everything is in perspective. A point on the water is as near as it is far below the horizon.
"""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from materials import Labelled, Materials, pick
from numpy.random import Generator
from sources import OBSTACLE, SKY, WATER

from usvs_ext.core.model_info import MARITIME_CLASSES
from usvs_ext.data.synthetic.compositing import Stage, blend
from usvs_ext.data.synthetic.noise import Field, flat_noise, fractal_noise
from usvs_ext.data.synthetic.sprites import log_uniform, paint
from usvs_ext.media.pictures import UInt8Array

MURKS = (
    *((95, 110, 55), (70, 90, 60), (120, 125, 80), (60, 95, 80), (110, 95, 65), (75, 70, 50)),
    *((35, 45, 35), (20, 28, 32), (90, 100, 105), (50, 80, 110), (60, 110, 110), (140, 140, 135)),
)
"""The colours of canals, rivers and lakes, where nothing is reflected."""
LEAST_SKY = 500
"""In pixels, from which to take its colour."""


class Waterside(Stage):
    def __init__(self, view: Labelled, materials: Materials, rng: Generator) -> None:
        super().__init__(*view, MARITIME_CLASSES, rng)
        self.materials, self.horizon = materials, float(self.top)

    def far_shore(self) -> None:
        """Replace all above the water with another photo's land and sky."""
        rng, (picture, mask) = self.rng, pick(self.rng, self.materials.shores)
        level = np.percentile(self.line, 90) + rng.uniform(1, 0.06 * self.height)
        line = np.full(self.width, min(level, 0.8 * self.height), np.float32)
        line += flat_noise(rng, (1, self.width), (1, self.span(0.1, 0.6)), 3)[0] * rng.uniform(0, 4)
        scale = min(len(mask) / line.max(), mask.shape[1] / self.width * 1.5) * rng.uniform(0.5, 1)
        u = self.x * scale * rng.uniform(0.8, 1.5) + rng.uniform(0, mask.shape[1])
        v = len(mask) - 1 - (line - self.y) * scale
        above = self.y < line
        self.color[above] = _sample(picture, u, v)[above]
        self.mask[above] = _sample(mask, u, v, cv2.INTER_NEAREST)[above]
        self.mask[above & (self.mask == WATER)] = OBSTACLE
        self._settle(line)
        if rng.random() < 0.4:  # a camera that exposes for the trees burns out the sky
            white = np.full_like(self.color, rng.uniform(215, 270))
            blend(self.color, white, cv2.blur(_soft(self.sky), (7, 7)))

    def wall(self, side: int) -> None:
        """A quay or a bank along the left (-1) or the right (1), or across the way (0)."""
        rng, room = self.rng, self.height - self.horizon
        if side:
            columns = np.array([0.5 + 0.5 * side, 0.5 + side * rng.uniform(-0.45, 0.35)])
            nearness = np.array([log_uniform(rng, 0.2, 2.5), rng.uniform(0.02, 0.15)]) * room
        else:
            columns = np.array([0.0, 1.0])
            nearness = log_uniform(rng, 0.08, 0.9) * np.exp(rng.normal(0, 0.35, 2)) * room
        along = (np.arange(self.width) / (self.width - 1) - columns[0]) / np.diff(columns)
        spanned, along = along <= 1, along.clip(0, 1)
        drop = nearness[0] + along * np.diff(nearness)
        line = (self.horizon + drop).astype(np.float32)
        # Lengths on the wall are in camera heights.
        length = (
            np.hypot(np.diff((columns - 0.5) / nearness), 0.6 * np.diff(1 / nearness)) * self.width
        )
        u = np.broadcast_to(along * nearness[1] / drop * length, self.mask.shape)
        is_bank = rng.random() < 0.4
        if is_bank:
            ragged = flat_noise(rng, (1, self.width), (1, self.span(0.03, 0.3)), 4)[0]
            line += ragged * drop.clip(0, 80) * rng.uniform(0, 0.1)
        v = (line - self.y) / drop
        tall = 0.0 if is_bank else log_uniform(rng, 0.4, 5)
        if is_bank or rng.random() < 0.5:
            self._bank(line - tall * drop, drop * log_uniform(rng, 2, 14), spanned)
        if not is_bank:
            face = self._weathered(self._tiles(u, v, log_uniform(rng, 0.7, 6)), v)
            self.cover(np.s_[:, :], face, _soft((v >= 0) & (v < tall) & spanned), OBSTACLE)
        self._settle(np.where(spanned, line, 0))

    def _bank(self, foot: Field, rise: Field, spanned: np.ndarray) -> None:
        """Another photo's land, standing in each column from ``foot`` up by about ``rise``."""
        rng, (picture, mask) = self.rng, pick(self.rng, self.materials.shores)
        scale, above = min(1.2, len(mask) / self.height * rng.uniform(1, 2.5)), foot - self.y
        u = self.x * scale + rng.uniform(0, mask.shape[1])
        rows = len(mask) - 1 - above * scale - (foot.max() - foot) * scale * rng.uniform(0, 0.3)
        skyline = rise * (1 + flat_noise(rng, self.mask.shape, (60, 60), 5) / 4)
        land = (_sample(mask, u, rows, cv2.INTER_NEAREST) != SKY) & (above < skyline)
        face = _sample(picture, u, rows) * rng.uniform(0.6, 1.1)
        self.cover(np.s_[:, :], face, _soft(land & (above >= 0) & spanned), OBSTACLE)

    def _tiles(self, u: Field, v: Field, side: float) -> Field:
        """A surface at (u, v), repeated every ``side``: as it is, or plainer and repainted."""
        rng, texture = self.rng, self.materials.surface(self.rng)
        texture = cv2.GaussianBlur(texture, (0, 0), rng.uniform(0.4, 1.2))
        u, v = (u, v) if rng.random() < 0.7 else (v, u)
        face = _sample(texture, u * len(texture) / side, -v * len(texture) / side)
        mean = np.float32(cv2.mean(texture)[:3])
        if rng.random() < 0.5:
            return face * log_uniform(rng, 0.5, 1.3)
        grey = rng.uniform(30, 200) * (1 + rng.normal(0, 0.04, 3))
        color = np.float32(grey if rng.random() < 0.7 else paint(rng, 0.4))
        return color + (face - mean) * log_uniform(rng, 0.12, 0.9)

    def _weathered(self, face: Field, height: Field) -> Field:
        """Streaks that run down a wall, and the dark of its wet foot."""
        rng, size = self.rng, self.mask.shape
        streaks = flat_noise(rng, size, (self.span(0.3, 1), self.span(0.02, 0.2)), 4)
        light = 1 + streaks * rng.uniform(0, 0.1)
        light[height < rng.uniform(-0.1, 0.2)] *= rng.uniform(0.4, 0.9)
        return face * light[..., None]

    def _settle(self, line: Field) -> None:
        """Move the waterline nearer, to ``line``."""
        self.line = np.maximum(self.line, line).clip(0, self.height).astype(np.float32)
        self.water = (self.mask == WATER).view(np.uint8)
        self.sky = (self.mask == SKY).view(np.uint8)

    def colors_at(self, x: Field, y: Field) -> Field:
        """Above the frame, the land goes on up to a ragged skyline, as treetops do."""
        rng, size = self.rng, self.mask.shape
        top = max(2, self.top)
        overhead = _sample(self.color[:top], self.x, self.height - self.y)
        is_sky = np.broadcast_to(self.mask[0] == SKY, size)
        if self.sky.sum() > LEAST_SKY and rng.random() < 0.5:
            sky = np.float32(cv2.mean(self.color, self.sky)[:3])
        else:
            sky = np.float32(rng.uniform(170, 300) * (1 + rng.normal(0, 0.02, 3)))
        overhead[is_sky] = np.broadcast_to(self.color[0], overhead.shape)[is_sky]
        rise = self.height * (rng.uniform(-0.05, 0.25) + 0.1 * self._foliage())
        gaps = _soft((self.height - self.y > rise) & ~is_sky)
        blend(overhead, np.broadcast_to(sky, overhead.shape), gaps)
        return _sample(np.vstack([overhead, self.color]), x, (y + self.height).clip(0))

    def _foliage(self) -> Field:
        """Noise whose contours are like the outlines of trees."""
        cell, falloff = self.span(0.15, 0.5), self.rng.uniform(0.6, 0.8)
        return flat_noise(self.rng, self.mask.shape, (cell, cell), 7, falloff)

    def treetops(self) -> None:
        """Cut the land down to a ragged skyline, against a bright sky."""
        rng, above = self.rng, self.line - self.y
        rise = self.line.mean() * (rng.uniform(0.35, 0.9) + 0.2 * self._foliage())
        gaps = (above > np.maximum(rise, 0.06 * self.height)) | (self.mask == SKY)
        sky = np.float32(rng.uniform(190, 290) * np.array([rng.uniform(0.8, 1), 0.98, 1]))
        self.color *= rng.uniform(0.6, 1.1)
        blend(self.color, np.broadcast_to(sky, self.color.shape), _soft(gaps))
        self.mask[gaps] = SKY
        self._settle(self.line)

    def other_water(self) -> None:
        """Another photo's waves, most often enlarged, as a camera lower down would see them."""
        rng, water = self.rng, pick(self.rng, self.materials.waters)
        down = min(1.5, (len(water) - 1) / (self.height - self.horizon))
        u = self.x * min(1.2, down * log_uniform(rng, 0.9, 2.2)) + rng.uniform(0, water.shape[1])
        waves = _sample(water, u, (self.y - self.horizon) * down, cv2.INTER_CUBIC)
        mean = waves.mean((0, 1))
        tone = mean if rng.random() < 0.6 else np.float32(pick(rng, MURKS))
        blend(self.color, tone + (waves - mean) * log_uniform(rng, 0.7, 1.6), _soft(self.water))

    def calm(self) -> None:
        """Murky water, with less of its waves or none, that mirrors the shore."""
        rng, mean = self.rng, np.float32(cv2.mean(self.color, self.water)[:3])
        murk = np.float32(pick(rng, MURKS) * np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.05, 3)))
        waves = (self.color - mean) * rng.choice([0, rng.uniform(0, 1.2)])
        blend(self.color, murk + waves, _soft(self.water))
        body = self.color.copy()
        self.mirror()
        across = log_uniform(rng, 0.3, 2.5)
        sheen = cv2.GaussianBlur(self.color, (0, 0), across, None, across * log_uniform(rng, 1, 4))
        # Dark reflections let the water's own colour through, and the sky's do not.
        share = (sheen.mean(2) / 200).clip(rng.uniform(0.4, 1), 1)[..., None]
        sheen = (body + (sheen - body) * share) * rng.uniform(0.9, 1.3)
        blend(self.color, sheen, _soft(cv2.erode(self.water, np.ones((3, 3)))))

    def swell(self) -> None:
        """Glossy waves from just above them, each of which mirrors another part of the scene."""
        rng, (u, v) = self.rng, self._ground(self.rng.uniform(0.06, 0.25))
        scale = log_uniform(rng, 0.8, 4)
        along = v * scale * rng.uniform(0.6, 1.6)
        slope, sway = (fractal_noise(rng, u * scale, along, 3, rng.uniform(0.2, 0.5)) for _ in "yx")
        below = (self.y - self.line).clip(0)
        reach = below.clip(max=0.4 * self.height) * log_uniform(rng, 0.25, 1.2)
        rows = self.line - 1 - np.abs(0.7 * below + reach * slope)
        seen = self.colors_at(self.x + 0.3 * reach * sway, rows)
        body = np.float32(pick(rng, MURKS) if rng.random() < 0.5 else (25, 85, 105))
        share = (rng.uniform(0.35, 0.85) - slope * rng.uniform(0.05, 0.25)).clip(0.05, 1)
        glossy = cv2.GaussianBlur(
            body + (seen - body) * share[..., None], (0, 0), rng.uniform(0.6, 2)
        )
        blend(self.color, glossy.astype(np.float32), _soft(self.water) * rng.uniform(0.7, 1))

    def _ground(self, steepness: float) -> tuple[Field, Field]:
        """Where each pixel lies on a level plane."""
        distance = 1 / ((self.y - self.horizon).clip(0) / self.height + steepness)
        across, turn = (self.x / self.width - 0.5) * distance, self.rng.choice([0, 0, 0.3, 0.8])
        return across + turn * distance, distance - turn * across

    def whitecaps(self) -> None:
        """A gale's foam, in streaks and sheets, under spray."""
        rng, (u, v) = self.rng, self._ground(self.rng.uniform(0.05, 0.25))
        scale = log_uniform(rng, 1, 5)
        swell = fractal_noise(rng, u * scale, v * scale * rng.uniform(0.4, 1.2), 6, 0.65)
        tint = np.float32([rng.uniform(0.7, 1), 1, rng.uniform(0.85, 1.05)])
        sea = self.color * tint * (1 + np.roll(swell, 6, 0)[..., None] * rng.uniform(0, 0.15))
        blend(self.color, sea, _soft(self.water))
        foam = ((swell - rng.uniform(0, 1.6)) * log_uniform(rng, 0.4, 2)).clip(0, 1) * self.water
        white = rng.uniform(min(self.color.mean() + 30, 255), 260) * np.sqrt(tint)
        blend(self.color, np.broadcast_to(white, self.color.shape), foam.astype(np.float32))
        self.color += (self.color.mean((0, 1)) - self.color) * rng.uniform(0, 0.5)

    def dry_up(self) -> None:
        """Ground where the water was."""
        face = self._tiles(*self._ground(log_uniform(self.rng, 0.08, 0.8)), self.span(1, 6) / 1000)
        self.cover(np.s_[:, :], face, _soft(self.y >= self.line - 1), OBSTACLE)

    def fill_view(self) -> None:
        """A wall or a hull so near that it hides all else."""
        face = self._tiles(self.x, self.y, self.span(0.3, 2)) * log_uniform(self.rng, 0.35, 1.1)
        self.color, self.mask[:] = self._weathered(face, 1 - self.y / self.height), OBSTACLE

    def deck(self) -> None:
        """A bow, a pontoon or a quay's edge that reaches the bottom of the frame."""
        rng, sea = self.rng, 1 - self.horizon / self.height
        reach = 1 - sea * rng.uniform(0.15, 0.95)
        if rng.random() < 0.6:
            middle, beam = rng.normal(0.5, 0.1), rng.uniform(0.15, 0.65)
            tip, bulge = beam * rng.uniform(0, 0.5), rng.uniform(0.5, 0.8)
            half = [(beam, 1.05), (tip + (beam - tip) * bulge, (1 + reach) / 2), (tip, reach)]
            outline = [(middle - x, y) for x, y in half] + [(middle + x, y) for x, y in half[::-1]]
        else:
            far = np.sort(rng.uniform(-0.5, 1.5, 2))
            near = far + np.array([-1, 1]) * rng.uniform(0.1, 0.8, 2)
            outline = [(near[0], 1.05), (far[0], reach), (far[1], reach + rng.normal(0, 0.05))]
            outline.append((near[1], 1.05))
        corners = np.array(outline) * [self.width, self.height]
        foot = corners[[0, -1]].mean(0)
        ground = self._ground(log_uniform(rng, 0.1, 1))
        for inset in np.cumprod([1, *rng.uniform(0.65, 0.97, rng.integers(4))]):
            face = self._tiles(*ground, log_uniform(rng, 0.3, 3))
            self._shape(face, cv2.fillPoly, [np.int32(foot + (corners - foot) * inset)], 255)
        gear, covered = self.color.copy(), np.zeros(self.mask.shape, np.uint8)
        own = self.color[-8, int(foot[0].clip(0, self.width - 1))]
        for _ in range(rng.choice([0, 4, 14])):  # rails, lines, seams and their shadows
            ends = np.int32(rng.dirichlet(np.full(len(corners), 0.25), 2) @ corners).tolist()
            shade = (own * log_uniform(rng, 0.25, 1.7)).tolist()
            color, width = shade if rng.random() < 0.6 else paint(rng, 0.4), self.span(0.003, 0.04)
            cv2.line(gear, *ends, color, width)
            cv2.line(covered, *ends, 1, width)
        light = flat_noise(rng, covered.shape, (self.span(0.2, 0.8),) * 2, 2) * rng.uniform(0, 0.2)
        self.cover(np.s_[:, :], cv2.blur(gear, (2, 2)), _soft(covered), OBSTACLE)
        self.color *= 1 + light[..., None]

    def _shape(self, face: Field, draw: Callable[..., Any], *arguments: Any) -> None:
        shape = draw(np.zeros(self.mask.shape, np.uint8), *arguments)
        self.cover(np.s_[:, :], face, _soft(shape > 0), OBSTACLE)

    def moor(self, least: float, most: float, near: bool = False) -> None:
        """Float a real boat or buoy, whose longer side is between these shares of the width."""
        sprite = pick(self.rng, self.materials.sprites)
        scale = min(2.5, self.span(least, most) / max(sprite.shape[:2]))
        size = [max(2, round(side * scale)) for side in sprite.shape[1::-1]]
        sprite = cv2.resize(sprite, size, interpolation=cv2.INTER_AREA)
        self.float(sprite[:, :: self.rng.choice([-1, 1])], OBSTACLE, near)


def _sample(source: UInt8Array, u: Field, v: Field, way: int = cv2.INTER_LINEAR) -> np.ndarray:
    """``source`` at (u, v), continued by mirroring. Colours come as floats."""
    u, v = (
        np.float32(side - 1 - np.abs(at % (2 * side - 2) - (side - 1)))
        for at, side in zip(np.broadcast_arrays(u, v), source.shape[1::-1], strict=True)
    )
    sampled = cv2.remap(np.ascontiguousarray(source), u, v, way, None, cv2.BORDER_REPLICATE)
    return sampled.astype(np.float32) if source.ndim == 3 else sampled


def _soft(where: np.ndarray) -> Field:
    return cv2.GaussianBlur(where.astype(np.float32), (3, 3), 0.6)

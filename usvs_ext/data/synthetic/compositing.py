"""Restaging a labelled picture as if on other waters, with the mask kept true.

A set from one boat shows one kind of shore and few buoys, and a network trained on it takes any
other reflection for an obstacle. So shores, mirrors, glints, boats and buoys are drawn in.
"""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from usvs_ext.core.model_info import UNKNOWN, ClassInfo
from usvs_ext.data.synthetic.noise import Field, flat_noise, fractal_noise
from usvs_ext.data.synthetic.sprites import (
    draw_boat,
    draw_buoy,
    draw_post,
    draw_shore_face,
    log_uniform,
)
from usvs_ext.media.masks import with_role
from usvs_ext.media.pictures import UInt8Array

LEAST_WATER = 0.1
WATER_COLORS = ((20, 70, 115), (25, 125, 125), (55, 70, 40), (95, 85, 60), (18, 28, 36))


def restage(
    picture: UInt8Array, mask: UInt8Array, classes: Sequence[ClassInfo], rng: Generator
) -> tuple[UInt8Array, UInt8Array]:
    """A changed copy of both. Obstacles are drawn only if one class alone has that role."""
    if with_role(mask, classes, "water").mean() < LEAST_WATER:
        return picture, mask
    stage = Stage(picture, mask, classes, rng)
    obstacles = [i for i, c in enumerate(classes) if c.role == "obstacle"]
    can_draw, elsewhere = len(obstacles) == 1, rng.random() < 0.45
    if elsewhere:
        stage.recolor()
        if can_draw and rng.random() < 0.55:
            stage.shore(obstacles[0])
    if rng.random() < (0.8 if elsewhere else 0.25):
        stage.mirror()
    if rng.random() < 0.2:
        stage.glints()
    if can_draw:
        for _ in range(rng.poisson(0.8 if elsewhere else 0.15)):
            stage.float(draw_boat(rng, stage.span(0.08, 0.7)), obstacles[0])
        for _ in range(rng.poisson(0.4)):
            stage.float(draw_boat(rng, stage.span(0.015, 0.06)), obstacles[0])
        for _ in range(rng.poisson(1.5)):
            stage.float(draw_buoy(rng, stage.span(0.006, 0.035)), obstacles[0])
        for _ in range(rng.poisson(0.4)):
            stage.float(draw_buoy(rng, stage.span(0.025, 0.08)), obstacles[0])
        if rng.random() < 0.25:
            tall = round(stage.height * rng.uniform(0.2, 1))
            stage.float(draw_post(rng, stage.span(0.015, 0.14), tall), obstacles[0], near=True)
        if rng.random() < 0.12:
            stage.float(draw_boat(rng, stage.span(0.35, 1)), obstacles[0], near=True)
    staged = stage.color.clip(0, 255).astype(np.uint8)
    if np.ptp(picture[::8, ::8], axis=2).max() == 0:  # a grey camera's pictures stay grey
        staged[:] = cv2.cvtColor(staged, cv2.COLOR_RGB2GRAY)[..., None]
    hull = with_role(mask, classes, "own vessel")
    cv2.copyTo(picture, hull, staged)
    return staged, np.asarray(cv2.copyTo(mask, hull, stage.mask))


def blend(onto: NDArray[Any], color: NDArray[Any], alpha: NDArray[Any]) -> None:
    onto[:] = cv2.blendLinear(np.ascontiguousarray(color, np.float32), onto, alpha, 1 - alpha)


class Stage:
    """A picture and its mask, as they are drawn on."""

    def __init__(
        self, picture: UInt8Array, mask: UInt8Array, classes: Sequence[ClassInfo], rng: Generator
    ) -> None:
        self.rng, (self.height, self.width) = rng, mask.shape
        self.color, self.mask = picture.astype(np.float32), mask.copy()
        self.water, self.sky = with_role(mask, classes, "water"), with_role(mask, classes, "sky")
        wet = self.water.any(0)
        self.columns = np.flatnonzero(wet)
        tops = np.interp(np.arange(self.width), self.columns, self.water.argmax(0)[wet])
        self.line = cv2.medianBlur(tops.astype(np.float32)[None], 5)[0]
        """For each column, the row where the water starts."""
        self.top = int(self.line.min())
        self.y, self.x = np.broadcast_arrays(*np.indices(mask.shape, np.float32, sparse=True))

    def span(self, least: float, most: float) -> int:
        """A random length between these shares of the width."""
        return max(2, round(self.width * log_uniform(self.rng, least, most)))

    def recolor(self) -> None:
        """Give the water and the sky each its own colour and contrast."""
        rng = self.rng
        for region, far in ((self.water, 1.0), (self.sky, 0.0)):
            mean = np.array(cv2.mean(self.color, region)[:3])
            goal = WATER_COLORS[rng.integers(len(WATER_COLORS))] if far else (90, 135, 215)
            gain = log_uniform(rng, 0.8, 2.6)
            offset = mean + rng.random() * (goal - mean) - gain * mean
            changed = cv2.transform(self.color, np.column_stack([gain * np.eye(3), offset]))
            if not far and rng.random() < 0.6:
                cell = self.span(0.1, 0.4)
                clouds = flat_noise(rng, region.shape, (cell / 1.7, cell), 6)
                billows = np.abs(flat_noise(rng, region.shape, (cell / 3, cell / 2), 4, 0.5))
                light = rng.uniform(150, 235) + rng.uniform(10, 45) * (billows - 0.8)
                white = cv2.merge([(light + 14 * np.roll(clouds, cell // 8, 0)).clip(0, 255)] * 3)
                blend(changed, white, (clouds * log_uniform(rng, 0.7, 10)).clip(0, 1))
            blend(self.color, changed.clip(0, 255), cv2.blur(region.astype(np.float32), (3, 3)))

    def shore(self, label: int) -> None:
        """Raise woods and houses behind the waterline."""
        rng, rows = self.rng, max(1, int(self.line.max()))
        size, cell = (rows, self.width), self.span(0.03, 0.25)
        ridge = flat_noise(rng, (1, self.width), (1, self.width * 0.6), 4) * rng.uniform(0.1, 0.3)
        rise = (ridge + rng.uniform(0, 0.4)) * self.height
        ragged = flat_noise(rng, size, (cell * rng.uniform(1, 3), cell), 5, 0.7) * cell * 0.3
        above = self.line - self.y[:rows]
        kept = rng.choice([0, 0.03]) * self.height  # of the real shore, where there is one
        land = (above > kept * (1 - self.sky[:rows])) & (above + ragged < rise) & (rise > 0)
        face = draw_shore_face(rng, size)
        haze = rng.uniform(0, 0.7) ** 2
        face = face * (1 - haze) + haze * self.color[0].mean(0)
        self.cover(np.s_[:rows, :], face, land.astype(np.float32), label)

    def mirror(self) -> None:
        """Reflect what is above the waterline, in water from glassy to rough."""
        rng, sea = self.rng, np.s_[self.top :]
        x, below = self.x[sea], (self.y[sea] - self.line).clip(0)
        distance = 1 / ((self.y[sea] - self.top) / self.height + rng.uniform(0.08, 0.4))
        across = (x / self.width - 0.5) * distance * log_uniform(rng, 0.45, 6)
        along = (distance + across * rng.normal(0, 0.03)) * log_uniform(rng, 2, 30)
        waves = fractal_noise(rng, across, along, 3, rng.uniform(0.3, 0.7))
        rough = log_uniform(rng, 0.025, 1.2)
        sway = np.roll(waves, 3, 0) * below * min(rough, 0.1) * 0.4
        rows = self.line - 1 - np.abs(below * rng.uniform(0.8, 1.1) * (1 + rough * waves))
        seen = self.colors_at(x + sway, rows) * rng.uniform(0.55, 1)
        facing = rng.uniform(0.4, 1) - below * (rng.uniform(0, 0.8) / self.height)
        share = (facing + waves * rng.uniform(0, 0.05 + 0.3 * rough)).clip(0, 1)
        blend(self.color[sea], seen, share * cv2.blur(self.water[sea].astype(np.float32), (3, 3)))

    def colors_at(self, x: Field, y: Field) -> NDArray[Any]:
        """What a reflection shows of these places, which may lie above the frame."""
        return cv2.remap(self.color, x, y, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)

    def glints(self) -> None:
        """Scatter sparks of sun over a patch of water."""
        rng, sea, cell = self.rng, np.s_[self.top :], self.span(0.006, 0.04)
        sparks = flat_noise(rng, self.water[sea].shape, (cell / rng.uniform(1, 3), cell), 2)
        sparks -= ((self.x[sea] - rng.uniform(0, self.width)) / self.span(0.05, 0.5)) ** 2
        centre = rng.uniform(self.top, self.height)
        sparks -= ((self.y[sea] - centre) / self.span(0.08, 0.6)) ** 2
        glow = ((sparks - rng.uniform(0.5, 1.8)) * 3).clip(0, 1) * self.water[sea]
        blend(self.color[sea], np.full_like(self.color[sea], 255), glow)

    def float(self, sprite: UInt8Array, label: int, near: bool = False) -> None:
        """Stand a sprite on the water, with its reflection. Small things tend to be far.

        A ``near`` one may stand below the frame's bottom.
        """
        rng, (tall, wide) = self.rng, sprite.shape[:2]
        x = int(rng.choice(self.columns))
        drop = min(rng.exponential(0.04 * self.height + 1.2 * wide**0.9), self.height / 2)
        y = int(self.line[x] + 2 + drop * rng.random())
        if near:
            y = int(self.height * rng.uniform(0.75, 1) + tall * rng.uniform(0, 0.4))
        if y - tall >= self.height - 3 or not self.water[min(y, self.height - 1), x]:
            return
        box = np.s_[max(0, y - tall - 3) : y + 2 * tall + 3, max(0, x - wide - 3) : x + wide + 4]
        u, v = self.x[box] - (x - wide // 2), self.y[box] - (y - tall)
        soft = rng.uniform(0.3, 1.1)

        def placed(u: Field, v: Field) -> tuple[NDArray[Any], NDArray[Any]]:
            layer = cv2.remap(np.ascontiguousarray(sprite), u, v, cv2.INTER_LINEAR)
            layer = cv2.GaussianBlur(layer.astype(np.float32), (0, 0), soft)
            alpha = layer[..., 3] / 255
            return layer[..., :3] / (alpha[..., None] + 1e-3), alpha

        swell = wide * log_uniform(rng, 0.02, 0.15)
        ripples = flat_noise(rng, u.shape, (2 + swell, 6 + 6 * swell), 2)
        depth, rough = (v - tall).clip(0), log_uniform(rng, 0.06, 0.8)
        mirrored = tall - 1 - depth * (rng.uniform(0.7, 1.1) + rough * ripples)
        color, alpha = placed(u + ripples * depth.clip(0, 6 + wide / 8) * rough, mirrored)
        contrast = rng.uniform(0.45, 1) if max(wide, tall) < 0.1 * self.width else 1
        alpha *= self.water[box] * (v >= tall) * rng.uniform(0.1, 0.9) * contrast
        blend(self.color[box], color * rng.uniform(0.45, 0.85), alpha)
        color, alpha = placed(u, v)
        behind = self.color[box].mean((0, 1))
        if np.abs(color - behind)[alpha > 0.4].max(initial=0) * contrast > 25:  # it can be seen
            self.cover(box, behind + (color - behind) * contrast, alpha, label)

    def cover(self, box: tuple[slice, slice], color: Field, alpha: Field, label: int) -> None:
        """Paint an obstacle. As in public sets, its label is generous, with an unsure rim."""
        blend(self.color[box], color, alpha)
        solid = (alpha > 0.25).view(np.uint8)
        rim, mask = cv2.dilate(solid, np.ones((3, 3), np.uint8)) > 0, self.mask[box]
        mask[rim & (mask != label)] = UNKNOWN
        mask[solid > 0] = label
        self.water[box][rim] = self.sky[box][rim] = 0

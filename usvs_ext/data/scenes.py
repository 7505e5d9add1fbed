"""Drawn sea scenes with known masks, for the demo and for tests."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from usvs_ext.data.synthetic.noise import Field, fractal_noise
from usvs_ext.media.pictures import UInt8Array

OBSTACLE, WATER, SKY = range(3)
BUOY_COLORS = ((205, 45, 35), (235, 190, 40), (30, 125, 70), (235, 110, 35))


@dataclass(frozen=True)
class Scene:
    """An RGB picture, its mask in the bundled model's ids, and each buoy's box."""

    picture: UInt8Array
    mask: UInt8Array
    buoys: list[tuple[int, int, int, int]]


def draw_scene(seed: int = 0, size: tuple[int, int] = (384, 512), buoys: int = 3) -> Scene:
    """Sky, a hilly shore with houses, waves and buoys. A seed always gives the same scene."""
    canvas = _Canvas(np.random.default_rng(seed), *size)
    canvas.sky()
    canvas.shore()
    canvas.water()
    boxes = [canvas.buoy((i + canvas.rng.uniform(0.3, 0.7)) / buoys, i) for i in range(buoys)]
    picture = cv2.GaussianBlur(canvas.color, (0, 0), 0.6) + canvas.rng.normal(0, 1.2, (*size, 1))
    return Scene(picture.clip(0, 255).astype(np.uint8), canvas.mask, boxes)


def _mix(first: object, second: object, share: NDArray[np.floating]) -> Field:
    weight = share.clip(0, 1)[..., None]
    return (np.asarray(first) * (1 - weight) + np.asarray(second) * weight).astype(np.float32)


class _Canvas:
    def __init__(self, rng: np.random.Generator, height: int, width: int) -> None:
        self.rng, self.height, self.width = rng, height, width
        self.horizon = int(height * rng.uniform(0.38, 0.48))
        self.y, self.x = np.mgrid[:height, :width].astype(np.float32)
        self.color = np.zeros((height, width, 3), np.float32)
        self.mask = np.full((height, width), SKY, np.uint8)

    def sky(self) -> None:
        lift = (1 - self.y / self.horizon).clip(0, 1)
        clear = _mix((205, 218, 228), (95, 145, 210), lift**0.7)
        clouds = fractal_noise(self.rng, self.x / self.width * 3, 3 / (lift + 0.35), 5)
        self.color = _mix(clear, (240, 241, 244), (clouds - 0.2) * 0.55 * lift**0.4)

    def shore(self) -> None:
        across = self.x[:1] / self.width
        reach = (across if self.rng.random() < 0.5 else 1 - across) - self.rng.uniform(0.25, 0.4)
        ridge = np.sqrt(reach.clip(0)) * (
            0.15 + 0.02 * fractal_noise(self.rng, across * 5, 0 * across, 6)
        )
        land = (self.y >= self.horizon - ridge * self.height) & (self.y < self.horizon)
        woods = fractal_noise(self.rng, self.x / self.width * 30, self.y / self.width * 60, 4)
        self.color[land] = _mix((45, 66, 58), (112, 120, 96), 0.4 + 0.22 * woods)[land]
        self.mask[land] = OBSTACLE
        unit = max(1, self.width // 200)
        for x in self.rng.integers(0, self.width, 70):
            room = ridge[0, x] * self.height
            if room > 7 * unit:
                y = self.horizon - 2 * unit - int(room * self.rng.uniform(0, 0.6) ** 2)
                self.color[y : y + 2 * unit, x : x + 3 * unit] = self.rng.uniform(
                    0.7, 1
                ) * np.array([232, 224, 208])
                self.color[y - unit : y, x : x + 3 * unit] = (160, 96, 72)

    def water(self) -> None:
        sea = slice(self.horizon, None)
        drop = (self.y[sea] - self.horizon) / self.height
        distance = 1 / (drop + 0.03)
        waves = fractal_noise(
            self.rng, (self.x[sea] / self.width - 0.5) * distance * 2.2, distance * 9, 4
        )
        waves *= (drop * 9 + 0.15).clip(0, 1)
        base = _mix((92, 128, 156), (36, 82, 104), (drop * 2.2) ** 0.6)
        self.color[sea] = _mix(base * (1 + 0.07 * waves[..., None]), (170, 196, 218), 0.13 * waves)
        self.mask[sea] = WATER

    def buoy(self, across: float, index: int) -> tuple[int, int, int, int]:
        drop = self.rng.uniform(0.1, 0.3)
        x, y = across * self.width, self.horizon + drop * self.height
        radius = max(2, (0.008 + drop * 0.05) * min(self.width, 1.4 * self.height))
        side, up = (self.x - x) / radius, (y - self.y) / radius
        half_width = np.where(up < 0.7, 1, 0.75 - 0.24 * (up - 0.7))
        body = (np.abs(side) < half_width) & (up > -0.25 * (1 - side**2)) & (up < 2.9)
        color = np.array(BUOY_COLORS[index % len(BUOY_COLORS)])
        ripples = 0.7 + 0.3 * np.sin(up * 9)
        mirrored = (up < 0) * (1 + up / 1.8).clip(0) * (np.abs(side) < ripples) * 0.4 * ripples
        self.color = _mix(self.color, color * 0.35, mirrored)
        light = (0.85 - 0.3 * side / half_width.clip(0.1)) * np.where(up < 0.2, 0.45, 1)
        self.color[body] = (light[..., None] * color)[body]
        self.mask[body] = OBSTACLE
        left, top, width, height = cv2.boundingRect(body.view(np.uint8))
        return left, top, left + width, top + height

"""Scenes of known geometry, made by following each pixel's ray. They share no code with ours."""

from dataclasses import dataclass

import cv2
import numpy as np

from usvs_ext import Result
from usvs_ext.core.model_info import MARITIME_CLASSES

COLORS = np.zeros((256, 3), np.uint8)
COLORS[:3] = [(70, 80, 50), (30, 70, 110), (170, 200, 235)]


def turn(pitch=0, roll=0, yaw=0):
    about = ([0, 0, yaw], [0, pitch, 0], [roll, 0, 0])
    return np.linalg.multi_dot([cv2.Rodrigues(np.radians(axis))[0] for axis in about])


@dataclass
class World:
    """Flat water, with round piles of (ahead, to port, radius) and a shore at one distance."""

    piles: tuple = ()
    shore: float = np.inf
    tall = 12

    def reach(self, bearings):
        """How far the water is free along each bearing."""
        free = np.full(np.shape(bearings), self.shore, float)
        for x, y, radius in self.piles:
            along = x * np.cos(bearings) + y * np.sin(bearings)
            inside = radius**2 - (x * x + y * y - along**2)
            hit = along - np.sqrt(inside.clip(0))
            free = np.where((inside > 0) & (hit > 0), np.minimum(free, hit), free)
        return free

    def mask(self, height, fov, rotation, size=(192, 256)):
        y, x = np.indices(size) - (np.array(size)[:, None, None] - 1) / 2
        focal = size[1] / 2 / np.tan(np.radians(fov) / 2)
        ahead, port, up = np.tensordot(rotation, [np.full(size, focal), -x, -y], 1)
        slope, reach = up / np.hypot(ahead, port), self.reach(np.arctan2(port, ahead))
        rise = height + slope * reach.clip(max=1e9)
        is_wall = np.isfinite(reach) & (rise > 0) & (rise < self.tall)
        return np.where(is_wall, 0, np.where(slope < 0, 1, 2)).astype(np.uint8)


def seen(mask, camera, hull=None):
    """The result of a perfect network, on a picture of flat colours."""
    hidden = mask if hull is None else mask | hull * np.uint8(255)
    return Result(COLORS[mask], hidden, MARITIME_CLASSES, hull=hull, camera=camera)

"""Smooth random fields, from which waves, clouds and woods are drawn."""

import cv2
import numpy as np
from numpy.typing import NDArray

Field = NDArray[np.float32]
LATTICE = 256


def fractal_noise(
    rng: np.random.Generator,
    u: NDArray[np.floating],
    v: NDArray[np.floating],
    octaves: int,
    falloff: float = 0.6,
) -> Field:
    """Noise of about unit spread at the points (u, v). Its largest features are one unit across."""
    total = np.zeros(u.shape, np.float32)
    u, v = u.astype(np.float32), v.astype(np.float32)
    for octave in range(octaves):
        lattice = rng.standard_normal((LATTICE, LATTICE), np.float32)
        x, y = u * 2**octave, v * 2**octave
        total += cv2.remap(lattice, x, y, cv2.INTER_CUBIC, None, cv2.BORDER_WRAP) * falloff**octave
    return total


def flat_noise(
    rng: np.random.Generator,
    size: tuple[int, int],
    cell: tuple[float, float],
    octaves: int,
    falloff: float = 0.6,
) -> Field:
    """The same on a plain grid, which is several times faster. ``cell`` is a unit in pixels."""
    total = np.zeros((1, 1), np.float32)
    for octave in range(octaves):
        shape = [min(n, 2 + int(n * 2**octave / unit)) for n, unit in zip(size, cell, strict=True)]
        total = np.asarray(cv2.resize(total, shape[::-1], interpolation=cv2.INTER_CUBIC))
        total += rng.standard_normal(shape, np.float32) * falloff**octave
    return np.asarray(cv2.resize(total, size[::-1], interpolation=cv2.INTER_CUBIC))

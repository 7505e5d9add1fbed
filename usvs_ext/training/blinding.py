"""Spoiling a view as night, fog, water and faults do, and saying where it then shows too little."""

from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from usvs_ext.core.model_info import ClassInfo
from usvs_ext.data.synthetic.noise import Field, flat_noise
from usvs_ext.data.synthetic.sprites import log_uniform
from usvs_ext.media.masks import with_role
from usvs_ext.media.pictures import UInt8Array

SEEN, EITHER, BLIND = 0.0, 0.5, 1.0
"""A pixel's blindness. Between a view that will do and one that won't, neither answer is taught."""
CONTRAST_LIMITS = 26 / 255, 38 / 255
CONTRAST_TO_NOISE_LIMITS = 5, 8
SHARPNESS_LIMITS = 512 / 4.5, 512 / 3.2
"""A view is blind under the first of each pair, and seen over the second. Sharpness is the
picture's width over the blur's σ."""
PLAIN_CHANGE = 10 / 255
"""Where a drop changes the picture by less, there is nothing to know it by."""
SPOILED, UPENDED = 0.15, 0.03
"""The frequencies that a picture is spoiled, and that one with an up and a down is turned over."""
LEAST_SKY_AND_WATER = 0.15
GLYPHS = np.array(list("ABCDEFGHIKLMNOPRSTUVY0123456789:-  "))

Spoiled = tuple[NDArray[Any], NDArray[Any] | float]


def blind(
    picture: Field, mask: UInt8Array, classes: Sequence[ClassInfo], rng: Generator
) -> tuple[Field, Field]:
    """A picture with values in 0–1, most often as it was, and each pixel's blindness."""
    if rng.random() < SPOILED:
        return spoil(picture, rng)
    shares = (with_role(mask, classes, role).mean() for role in ("sky", "water"))
    if rng.random() < UPENDED and min(shares) > LEAST_SKY_AND_WATER:
        return picture[::-1].copy(), np.full(mask.shape, BLIND, np.float32)
    # A user's camera may always be this faint, so only what we spoil is taught as blind.
    blindness = min(EITHER, _blindness(_contrast(picture), CONTRAST_LIMITS))
    return picture, np.full(mask.shape, blindness, np.float32)


def spoil(picture: Field, rng: Generator) -> tuple[Field, Field]:
    """The same, but always spoiled, in one of the ``WAYS``."""
    ways, odds = zip(*WAYS.items(), strict=True)
    spoiled, blindness = ways[rng.choice(len(ways), p=np.divide(odds, sum(odds)))](picture, rng)
    levels = np.rint(spoiled.clip(0, 1) * 255, dtype=np.float32) / 255
    return levels, np.full(picture.shape[:2], blindness, np.float32)


def _blindness(measure: float, limits: tuple[float, float]) -> float:
    return BLIND if measure < limits[0] else EITHER if measure < limits[1] else SEEN


def _contrast(picture: Field) -> float:
    return float(np.ptp(np.percentile(picture[::6, ::6].mean(2), [2, 98])))


def _noise(picture: Field, rng: Generator, sigma: float) -> Field:
    shape = *picture.shape[:2], rng.choice([1, 3])
    return rng.standard_normal(shape, np.float32) * np.float32(sigma)


def _faded(picture: Field, rng: Generator, gain: float, veil: Any, sigma: float) -> Spoiled:
    contrast = gain * _contrast(picture)
    blindness = max(
        _blindness(contrast, CONTRAST_LIMITS),
        _blindness(contrast / sigma, CONTRAST_TO_NOISE_LIMITS),
    )
    return picture * gain + np.float32(veil) + _noise(picture, rng, sigma), blindness


def _night(picture: Field, rng: Generator) -> Spoiled:
    gain, sigma = log_uniform(rng, 0.03, 0.6), log_uniform(rng, 0.002, 0.07)
    return _faded(picture, rng, gain, rng.uniform(0, 0.08), sigma)


def _fog(picture: Field, rng: Generator) -> Spoiled:
    gain, grey = log_uniform(rng, 0.03, 0.6), rng.uniform(0.35, 0.95) + rng.normal(0, 0.02, 3)
    return _faded(picture, rng, gain, grey * (1 - gain), log_uniform(rng, 0.001, 0.012))


def _blurred(picture: Field, sigma: float) -> Field:
    side = 2 * round(sigma) + 1  # three boxes of this side make nearly that Gaussian
    for _ in range(3):
        picture = np.asarray(cv2.blur(picture, (side, side)))
    return picture


def _wet_lens(picture: Field, rng: Generator) -> Spoiled:
    sharpness = log_uniform(rng, 20, 200)
    sigma = picture.shape[1] / sharpness
    blurred = cv2.GaussianBlur(picture, (0, 0), sigma) if sigma < 4 else _blurred(picture, sigma)
    noise = _noise(picture, rng, log_uniform(rng, 0.0005, 0.012))
    return blurred + noise, _blindness(sharpness, SHARPNESS_LIMITS)


def _patch(picture: Field, rng: Generator) -> Field:
    """The opacity of something on the lens: a blot, or a part from one side."""
    height, width = size = picture.shape[:2]
    y, x = np.indices((height, width), np.float32, sparse=True)
    x, y = (x - rng.uniform(0, width)) / width, (y - rng.uniform(0.25, 0.9) * height) / width
    if rng.random() < 0.4:
        depth = rng.uniform(0.08, 0.3) - np.hypot(x, y)
    else:
        turn = rng.choice([0, rng.normal(0, 0.3), rng.uniform(-np.pi, np.pi)])
        depth = y * np.cos(turn) + x * np.sin(turn)
    depth = depth + flat_noise(rng, size, (width / 3, width / 3), 2) * rng.choice([0, 0.03])
    return (0.5 + depth / log_uniform(rng, 0.001, 0.08)).clip(0, 1).astype(np.float32)


def _drop(picture: Field, rng: Generator) -> Spoiled:
    opacity, width = _patch(picture, rng), picture.shape[1]
    change = (_blurred(picture, width / log_uniform(rng, 20, 60)) - picture) * opacity[..., None]
    plain = _blurred(np.abs(change).mean(2), width / 60) > PLAIN_CHANGE
    return picture + change, np.where(plain & (opacity > 0.5), BLIND, EITHER * (opacity > 0.1))


def _cloth(picture: Field, rng: Generator) -> Field:
    """What a covered lens sees: darkness, or a little light with no detail in it."""
    size, sigma = picture.shape[:2], rng.choice([0, 1, 1]) * log_uniform(rng, 0.002, 0.03)
    color = log_uniform(rng, 0.02, 0.9) * (1 + rng.normal(0, 0.2, 3) * (rng.random() < 0.4))
    light = 1 + flat_noise(rng, size, (size[1], size[1]), 1) * rng.choice([0, 0.15])
    return light[..., None] * color.astype(np.float32) + _noise(picture, rng, sigma)


def _partly_covered(picture: Field, rng: Generator) -> Spoiled:
    opacity = _patch(picture, rng)
    covered = picture + (_cloth(picture, rng) - picture) * opacity[..., None]
    return covered, np.where(opacity > 0.7, BLIND, EITHER * (opacity > 0.3))


def _blank(picture: Field, rng: Generator) -> Spoiled:
    """No view at all, but for lamps or a camera's own writing."""
    blank, (height, width) = (
        (_cloth(picture, rng).clip(0, 1) * 255).astype(np.uint8),
        picture.shape[:2],
    )
    for _ in range(rng.integers(4)):
        place = int(rng.integers(width)), int(rng.integers(height))
        light = rng.uniform(190, 255, 3).tolist()
        if rng.random() < 0.5:
            cv2.circle(blank, place, round(width * log_uniform(rng, 0.002, 0.03)), light, -1)
        else:
            text, scale = "".join(rng.choice(GLYPHS, 14)), width * log_uniform(rng, 0.0008, 0.003)
            cv2.putText(blank, text, (place[0] // 2, place[1]), 0, scale, light, 1 + int(scale))
    return blank / np.float32(255), BLIND


def _smeared(picture: Field, rng: Generator) -> Spoiled:
    """A decoder that lost the rest of a frame repeats its last row."""
    rows = np.arange(len(picture))
    last = int(len(picture) * rng.uniform(0.1, 0.8))
    return picture[rows.clip(0, last)], BLIND * (rows > last)[:, None]


WAYS: dict[Callable[[Field, Generator], Spoiled], int] = {
    _night: 5,
    _fog: 4,
    _wet_lens: 4,
    _drop: 1,
    _partly_covered: 3,
    _blank: 1,
    _smeared: 1,
}
"""Each, with how often it is drawn."""

"""Proposing a hull mask from a clip: the boat is what stays put while the water goes by."""

import math
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from usvs_ext.core.errors import InputError
from usvs_ext.core.files import PathLike, check_writable, user_path
from usvs_ext.core.progress import OnStep, stay_quiet
from usvs_ext.inference.segmenter import Segmenter
from usvs_ext.media.masks import with_role
from usvs_ext.media.pictures import UInt8Array, same_shape
from usvs_ext.media.sources import find_sources
from usvs_ext.navigation.hull import MOST_COVERED

LEAST_FRAMES, MOST_FRAMES, WIDTH = 10, 100, 640
SOLID = 0.85
"""The share of the frames in which the network must call a part of the boat an obstacle."""
LEAST_SOLID = 0.002
"""The share of the frame that it must call so, in each piece."""
STEADY, LEAST_EDGE = 0.85, 6
"""An edge is fixed if this share of it survives averaging over the clip, and this many levels."""
MARGIN = 5
"""In pixels of ``WIDTH``, for the boat's vibration."""
PAINT = np.array([255, 0, 255], np.uint8)


def propose_hull(
    footage: PathLike,
    out: PathLike,
    segmenter: Segmenter | None = None,
    on_step: OnStep = stay_quiet,
) -> Path:
    """Write the mask ``out``, and return the path of a picture beside it to check it by."""
    out = user_path(out)
    check = out.with_name(f"{out.stem}-check.png")
    if out.suffix.lower() != ".png":
        raise InputError(f"{out} must end in .png")
    for path in (out, check):
        if path.exists():
            raise InputError(f"{path} already exists: choose another name")
    check_writable(out)
    segmenter, frames, solid, water = segmenter or Segmenter(), list[UInt8Array](), [], []
    for frame in _spread_frames(footage, on_step):
        if not (result := segmenter(frame)).problem:
            frames.append(frame)
            water.append(with_role(result.mask, result.classes, "water"))
            solid.append(1 - (water[-1] | with_role(result.mask, result.classes, "sky")))
    if len(frames) < LEAST_FRAMES:
        raise InputError(f"{footage} has {len(frames)} usable frames: {LEAST_FRAMES} are needed")
    hull = _hull_of(_fixed_edges(frames), np.mean(solid, 0) > SOLID, np.mean(water, 0) > 0.5)
    out.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(hull * np.uint8(255)).save(out)
    ends = [np.where(hull[..., None], f // 2 + PAINT // 2, f) for f in (frames[0], frames[-1])]
    Image.fromarray(np.hstack(ends)).save(check)
    return check


def _spread_frames(footage: PathLike, on_step: OnStep) -> list[UInt8Array]:
    sources, _ = find_sources([footage])
    total = sum(source.count_frames() for source in sources)
    step, kept = math.ceil(total / MOST_FRAMES), list[UInt8Array]()
    for i, frame in enumerate(frame for source in sources for frame in source.frames()):
        if i % step or frame.problem:
            continue
        pixels = frame.pixels()
        size = kept[0].shape if kept else (round(WIDTH * len(pixels) / pixels.shape[1]), WIDTH)
        if not same_shape(pixels.shape, size):
            raise InputError(f"the frames of {footage} are not all of one shape")
        kept.append(np.asarray(cv2.resize(pixels, size[1::-1], interpolation=cv2.INTER_AREA)))
        if len(kept) > MOST_FRAMES:  # a header may not give the length
            kept, step = kept[::2], 2 * step
        on_step(min(1, i / total), f"{i}/{total} frames")
    return kept


def _fixed_edges(frames: list[UInt8Array]) -> np.ndarray:
    """Edges that move cancel out in the mean of their gradients, and not in that of their sizes."""
    slopes, sizes = np.zeros((2, *frames[0].shape[:2])), np.zeros(frames[0].shape[:2])
    for frame in frames:
        grey = cv2.GaussianBlur(frame.mean(2, dtype=np.float32), (0, 0), 1.5)
        slope = np.array(np.gradient(grey))
        slopes, sizes = slopes + slope, sizes + np.hypot(*slope)
    kept = np.hypot(*slopes)
    return (kept > STEADY * sizes) & (kept > LEAST_EDGE / 2 * len(frames))


def _hull_of(fixed: np.ndarray, solid: np.ndarray, water: np.ndarray) -> UInt8Array:
    """What is solid or fixed, nearer than the water's far edge, and joined to the frame's edge."""
    if not water.any():
        raise InputError("the clip shows no water")
    if fixed[water].mean() > 0.1:
        raise InputError("too little moves in the clip: use one in which the boat is under way")
    far_edge = int(np.percentile(water.argmax(0)[water.any(0)], 50))
    parts = (solid | fixed).view(np.uint8)
    parts[: far_edge + 2 * MARGIN] = 0
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * MARGIN + 1,) * 2)
    pieces = np.asarray(cv2.connectedComponents(cv2.dilate(parts, disc))[1], np.int32)
    at_edge = np.concatenate([pieces[-1], pieces[:, 0], pieces[:, -1]])
    is_solid = np.bincount(pieces[solid], minlength=pieces.max() + 1) > LEAST_SOLID * solid.size
    owned = np.intersect1d(at_edge[at_edge > 0], pieces[fixed])
    hull = np.isin(pieces, owned[is_solid[owned]])
    if not hull.any():
        raise InputError("no part of the boat shows in the clip, so it needs no hull mask")
    if hull.mean() > MOST_COVERED:
        raise InputError("too little moves in the clip: use one in which the boat is under way")
    return hull.view(np.uint8)

"""Telling where a view shows too little: what training teaches, and what prediction does."""

from contextlib import nullcontext
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from drawn import scene

from usvs_ext import Camera, Segmenter
from usvs_ext.core.model_info import MARITIME_CLASSES
from usvs_ext.training import blinding
from usvs_ext.training.losses import blindness_loss

DRAWN = scene(0, (96, 128))


RNG = np.random.default_rng(0)


def with_logits(logits, tells=True, mask=None, **settings):
    """A segmenter whose network always gives water these logits, and the other classes less."""

    class Fixed:
        def start(self, frame):
            scores = np.float32([logits - 5, logits, logits - 5])
            all_water = np.ones(frame.shape[:2], np.uint8)
            return nullcontext(lambda: (all_water if mask is None else mask, scores))

    segment = Segmenter(device="cpu", **settings)
    segment.pipeline, segment.info = Fixed(), replace(segment.info, tells_blindness=tells)
    return segment


def blind_below(row):
    return np.where(np.arange(24)[:, None] < row, 3.0, -3.0).repeat(32, 1)


def faded(picture):
    """Each way of going blind, from a trace of it to all of it."""
    for share in (0.2, 0.5, 0.7, 0.85, 0.95):
        yield picture * (1 - share) + 5 + RNG.normal(0, 10 * share, picture.shape)
        yield picture * (1 - share) + 190 * share + RNG.normal(0, 1.5, picture.shape)
        yield cv2.GaussianBlur(picture, (0, 0), 15 * share**2)
        covered = np.arange(384)[:, None, None] > 384 * (1 - share)
        yield np.where(covered, RNG.normal(12, 2, picture.shape), picture)


@pytest.mark.parametrize("seed", range(2))
def test_as_a_view_fades_its_shore_and_buoys_never_become_free_water(segment, seed):
    drawn = scene(seed, (384, 512))
    for picture in faded(drawn.picture):
        free = segment(picture.clip(0, 255).astype(np.uint8)).mask == 1
        assert free[drawn.mask == 0].mean() < 0.15
        for left, top, right, bottom in drawn.buoys[:2]:
            box = np.s_[top:bottom, left:right]
            assert free[box][drawn.mask[box] == 0].mean() < 0.75


def no_views():
    picture, dark = scene(0, (384, 512)).picture, RNG.normal(25, 4, (384, 512, 3)).astype(np.uint8)
    yield "too little", cv2.circle(dark.copy(), (300, 170), 4, (255, 240, 200), -1)
    yield "too little", cv2.putText(dark.copy(), "NO SIGNAL", (140, 200), 0, 0.8, (255,) * 3, 2)
    yield "too little", picture[np.arange(384).clip(0, 150)]
    yield "upside down", picture[::-1, ::-1]


@pytest.mark.parametrize(
    ("words", "frame"), list(no_views()), ids=["lamp", "text", "smear", "flip"]
)
def test_the_bundled_model_knows_what_is_no_view(segment, words, frame):
    assert words in segment(frame).problem


def test_pixels_whose_logits_are_all_negative_are_unknown():
    segment = with_logits(blind_below(18))
    result = segment(DRAWN.picture)
    assert result.status == "ok"
    assert (result.mask[:72] == 1).all() and (result.mask[72:] == 255).all()
    assert not result.navigable.any()
    assert (segment.revise(result, {"sensitivity": -10})[0].mask[72:] == 255).all()


def test_a_frame_that_is_mostly_blind_is_unusable_unless_that_is_hull():
    assert "too little" in with_logits(blind_below(11))(DRAWN.picture).problem
    hull = np.arange(96)[:, None].repeat(128, 1) >= 60
    assert with_logits(blind_below(11), hull=hull)(DRAWN.picture).status == "ok"


@pytest.mark.parametrize(("pitch", "status"), [(0, "unusable"), (20, "unusable"), (45, "ok")])
def test_a_frame_of_nothing_but_water_needs_a_camera_that_looks_down(pitch, status):
    segment = with_logits(blind_below(24), camera=Camera(2, fov=70, pitch=pitch))
    assert segment(DRAWN.picture).status == status


@pytest.mark.parametrize(("columns", "status"), [(10, "ok"), (40, "unusable")])
def test_water_in_the_sky_counts_though_it_is_cut_off_from_the_boat(columns, status):
    mask = DRAWN.mask.copy()
    mask[:5, :columns] = 1
    segment = with_logits(blind_below(24), mask=mask, camera=Camera(2, fov=70))
    assert segment(DRAWN.picture).status == status


def test_a_revised_mask_is_held_to_that_too():
    segment = with_logits(blind_below(24))
    result = replace(segment(DRAWN.picture), camera=Camera(2, fov=70))
    assert segment.revise(result, {"sensitivity": -1})[0].status == "unusable"


def test_negative_logits_mean_nothing_in_a_model_that_was_not_taught():
    assert (with_logits(blind_below(0), tells=False)(DRAWN.picture).mask == 1).all()


def test_the_loss_moves_all_logits_and_leaves_the_undecided_alone():
    logits = torch.ones(3, 3, 8, 8, requires_grad=True)
    goals = torch.tensor([blinding.SEEN, blinding.EITHER, blinding.BLIND])
    blindness_loss(logits, goals[:, None, None].expand(3, 8, 8)).backward()
    assert logits.grad.sum((1, 2, 3)).sign().tolist() == [-1, 0, 1]


@pytest.mark.parametrize("way", blinding.WAYS, ids=lambda way: way.__name__)
def test_each_way_of_spoiling_changes_what_it_calls_blind(way, monkeypatch):
    monkeypatch.setattr(blinding, "WAYS", {way: 1})
    picture, blind_draws = DRAWN.picture / np.float32(255), 0
    for seed in range(12):
        spoiled, blindness = blinding.spoil(picture, np.random.default_rng(seed))
        assert (spoiled.dtype, spoiled.shape) == (np.float32, picture.shape)
        assert spoiled.min() >= 0 and spoiled.max() <= 1
        if (blind := blindness == blinding.BLIND).any():
            blind_draws += 1
            assert np.abs(spoiled - picture)[blind].mean() > 0.01
    assert blind_draws


def test_a_faint_camera_is_not_taught_as_blind(monkeypatch):
    monkeypatch.setattr(blinding, "SPOILED", 0)
    monkeypatch.setattr(blinding, "UPENDED", 0)
    faint = DRAWN.picture / np.float32(5000)
    kept, blindness = blinding.blind(faint, DRAWN.mask, MARITIME_CLASSES, np.random.default_rng(0))
    assert kept is faint and (blindness == blinding.EITHER).all()

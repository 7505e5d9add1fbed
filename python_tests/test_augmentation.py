"""What training is shown: changed views, staged scenes, pixel weights and the order of frames."""

import numpy as np
import pytest
from drawn import save, scene, write_pairs
from hypothesis import given
from hypothesis import strategies as st

from usvs_ext.core.model_info import MARITIME_CLASSES, ClassInfo
from usvs_ext.data.dataset import open_dataset
from usvs_ext.data.synthetic.compositing import restage
from usvs_ext.training.augment import change_light, change_view
from usvs_ext.training.losses import obstacle_weights
from usvs_ext.training.sampling import draw_order, sample_weights

SCENE = scene(0, (96, 128))


@pytest.mark.parametrize("seed", range(20))
def test_picture_and_mask_move_together(seed):
    mask = scene(0, (384, 512)).mask
    picture = np.repeat(100 * mask[..., None], 3, 2)
    moved, labels = change_view(picture, mask, (150, 180), np.random.default_rng(seed))
    assert (np.rint(moved[..., 0] / 100) == labels)[labels != 255].mean() > 0.98
    assert (labels != 255).mean() > 0.7


@given(st.integers(0, 10**6), st.integers(32, 99), st.integers(32, 99))
def test_compositing_never_unlabels_an_obstacle(seed, height, width):
    rng = np.random.default_rng(seed)
    picture, mask = change_view(SCENE.picture, SCENE.mask, (height, width), rng)
    staged, labels = restage(picture, mask, MARITIME_CLASSES, rng)
    assert (labels[mask == 0] == 0).all()
    assert np.isin(labels[labels != mask], [0, 255]).all()
    lit = change_light(staged, rng)
    assert lit.shape == picture.shape and 0 <= lit.min() <= lit.max() <= 1


def test_what_is_labelled_as_drawn_was_drawn():
    flat, changed = np.full_like(SCENE.picture, 120), []
    for seed in range(30):
        staged, labels = restage(
            flat + np.uint8([0, 9, 20]), SCENE.mask, MARITIME_CLASSES, np.random.default_rng(seed)
        )
        changed += (staged != (120, 129, 140)).any(2)[(labels == 0) & (SCENE.mask != 0)].tolist()
    assert len(changed) > 3000 and np.mean(changed) > 0.99


@pytest.mark.parametrize("seed", range(8))
def test_compositing_respects_a_sets_own_classes(seed):
    more = ClassInfo("self", (1, 1, 1), "own vessel"), ClassInfo("bridge", (2, 2, 2), "obstacle")
    grey, mask = SCENE.picture[..., [1, 1, 1]].copy(), SCENE.mask.copy()
    mask[80:] = 3
    staged, labels = restage(grey, mask, (*MARITIME_CLASSES, *more), np.random.default_rng(seed))
    assert np.array_equal(labels, mask) and np.array_equal(staged[80:], grey[80:])
    assert (staged == staged[..., :1]).all()


def test_a_small_obstacle_weighs_more_only_if_it_is_afloat():
    mask = np.ones((100, 100), np.uint8)
    mask[:20], mask[20:30] = 2, 0
    mask[5, 50:55] = mask[50, 50:55] = 0  # 5 pixels, where 250 is small
    weights = obstacle_weights(mask, MARITIME_CLASSES)[[5, 25, 50, 51, 90], 51]
    assert weights.tolist() == pytest.approx([1, 3, 50**0.75, 1, 3])


def test_near_duplicates_are_drawn_less(tmp_path):
    write_pairs(tmp_path, range(9))
    for name in (7, 8):
        save(tmp_path / f"images/{name}.png", scene(6).picture)
        save(tmp_path / f"masks/{name}.png", scene(6).mask)
    dataset = open_dataset(tmp_path, "obstacle,water,sky")
    frequencies = sample_weights(dataset, dataset.samples)
    assert frequencies[7:].max() < 0.5 * np.median(frequencies[:7])


@given(st.lists(st.floats(0.1, 5), min_size=1, max_size=40), st.integers(0, 99))
def test_each_frame_is_drawn_within_one_of_its_share(frequencies, seed):
    frequencies = np.array(frequencies)
    counts = np.bincount(
        draw_order(frequencies, np.random.default_rng(seed)), minlength=len(frequencies)
    )
    assert (np.abs(counts - frequencies / frequencies.mean()) <= 1).all()

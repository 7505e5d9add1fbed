"""The kernels' tests that need more than torch and NumPy: hypothesis or scikit-image."""

import numpy as np
import pytest
import skimage
import torch
from cases import CASES, LAYOUTS
from hypothesis import given, settings
from hypothesis import strategies as st
from test_median_pool import assert_as_torch
from test_recolor import MODES, recolor, squares
from test_slic import PICTURES, assert_exact, noise
from test_values import check

from usvs_ext import ops, reference
from usvs_ext.reference.slic import to_lab

SHAPES = st.tuples(
    st.integers(1, 3), st.sampled_from([4, 8, 20, 36]), st.integers(1, 11), st.integers(1, 21)
)


SIDES = st.tuples(st.integers(1, 40), st.integers(1, 150))


@pytest.mark.parametrize("case", CASES, ids=str)
@settings(max_examples=10)
@given(shape=SHAPES, layout=st.sampled_from(list(LAYOUTS)[:-1]))
def test_random_shapes(case, device, shape, layout):
    torch.manual_seed(0)
    if case.op == "norm_clamp":
        shape, layout = (*shape[:3], shape[3] + 4), "channels_last"
    check(
        case, shape, device, torch.float32, "channels_last" if case.op == "depthwise3x3" else layout
    )


@given(
    st.lists(st.floats(-(2.0**100), 2.0**100, width=32), min_size=1, max_size=150),
    st.integers(1, 9),
)
def test_pooling_any_floats(device, values, repeats):
    assert_as_torch(torch.tensor(values * repeats).view(1, 1, 1, -1), device)


@settings(max_examples=15)
@given(
    st.integers(1, 70),
    st.integers(1, 140),
    st.integers(1, 400),
    st.floats(0.01, 500),
    st.integers(1, 4),
)
def test_slic_with_random_settings(device, height, width, segments, compactness, rounds):
    torch.manual_seed(0)
    blocks = noise(1, 3, 24, 30).repeat_interleave(3, 2).repeat_interleave(5, 3)
    labels = assert_exact(device, blocks[..., :height, :width], segments, compactness, rounds)
    assert_connected(labels)


@pytest.mark.parametrize("mode", MODES)
@settings(max_examples=12)
@given(SIDES, SIDES, st.sampled_from([2, 3, 21]), st.sampled_from(list(LAYOUTS)))
def test_mask_equals_the_references(device, mode, cells, pixels, classes, layout):
    torch.manual_seed(0)
    scores, labels = LAYOUTS[layout](torch.randn(2, classes, *cells)), squares(2, *pixels) - 1
    assert torch.equal(
        recolor(device, scores, labels, mode), reference.recolor(scores, labels, mode)
    )


@settings(max_examples=10)
@given(st.integers(0, 1000), st.floats(0, 64), st.integers(2, 30))
def test_safe_never_removes_an_obstacle(device, seed, strength, side):
    torch.manual_seed(seed)
    scores = torch.randn(1, 3, 12, 16) + torch.tensor([0, 2.0, 0])[:, None, None]
    labels = squares(1, 48, 64, side)
    own, safe = (recolor(device, scores, labels, mode, strength) for mode in ("off", "safe"))
    assert (safe[own == 0] == 0).all()


def test_lab_agrees_with_scikit_image():
    rgb = noise(1, 20_000, 3)
    found = to_lab(rgb).numpy() / 4 - [0, 128, 128]
    assert np.abs(found - skimage.color.rgb2lab(rgb.numpy())).max() < 1


def assert_connected(labels):
    for picture in labels.numpy():
        assert skimage.measure.label(picture + 1, connectivity=1).max() == len(np.unique(picture))


@pytest.mark.parametrize("name", PICTURES)
def test_each_superpixel_is_one_piece(name):
    assert_connected(ops.slic(*PICTURES[name]()))

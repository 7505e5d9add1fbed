"""The NumPy face of SLIC takes scikit-image's arguments."""

import inspect

import numpy as np
import pytest
import skimage
import torch

from usvs_ext import InputError, ops
from usvs_ext.superpixels import slic

PHOTO = skimage.data.astronaut()[::2, ::2]


def pieces(labels):
    return skimage.measure.label(labels, background=-1, connectivity=1).max()


def test_defaults_are_scikit_images():
    theirs = inspect.signature(skimage.segmentation.slic).parameters
    for name, parameter in inspect.signature(slic).parameters.items():
        assert parameter.default == theirs[name].default, name


@pytest.mark.parametrize("start", [0, 1])
def test_labels_are_consecutive_and_connected(cpu_device, start):
    labels = slic(PHOTO, 200, start_label=start)
    assert np.unique(labels).tolist() == list(range(start, start + pieces(labels)))
    assert 130 < pieces(labels) < 230


def test_it_is_the_same_slic_as_the_op():
    op = ops.slic(torch.from_numpy(PHOTO).permute(2, 0, 1)[None], 300)[0].numpy()
    assert np.array_equal(slic(PHOTO, 300, min_size_factor=1 / 6, start_label=0), op)


@pytest.mark.parametrize(
    "change",
    [
        lambda p: slic(p / 255),
        lambda p: slic((p / 255).astype(np.float32)),
        lambda p: slic(p.astype(np.uint16) * 257),
        lambda p: slic(p.transpose(2, 0, 1).copy(), channel_axis=0),
        lambda p: slic(p[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1]),
        lambda p: slic(p, mask=np.ones(p.shape[:2], bool)),
    ],
)
def test_one_picture_in_other_forms(change):
    assert np.array_equal(change(PHOTO), slic(PHOTO))


def test_grey_compactness_is_on_scikit_images_scale():
    grey = skimage.data.camera()[::2, ::2]
    for compactness in (0.1, 10):
        ours, theirs = (
            skimage.segmentation.find_boundaries(
                f(grey, compactness=compactness, channel_axis=None)
            )
            for f in (slic, skimage.segmentation.slic)
        )
        assert ours.mean() == pytest.approx(theirs.mean(), rel=0.15)


def test_sigma_is_a_blur_beforehand():
    blurred = skimage.filters.gaussian(PHOTO, (3, 1), mode="reflect", channel_axis=-1)
    edges = [
        skimage.segmentation.find_boundaries(labels)
        for labels in (slic(blurred), slic(PHOTO, sigma=(3, 1)), slic(PHOTO, sigma=(1, 3)))
    ]
    assert (edges[0] != edges[1]).sum() < 0.6 * (edges[0] != edges[2]).sum()


def test_mask(cpu_device):
    y, x = np.mgrid[:256, :256]
    inside = (x - 100) ** 2 + (y - 120) ** 2 < 80**2
    labels = slic(PHOTO, 50, mask=inside)
    assert np.array_equal(labels > 0, inside)
    assert skimage.measure.label(labels, connectivity=1).max() == labels.max()
    assert 30 < labels.max() < 70


@pytest.mark.parametrize("connected", [True, False])
@pytest.mark.parametrize("start", [0, 1])
def test_a_thin_mask_gets_about_the_number_asked_for(connected, start):
    y, x = np.mgrid[:256, :256]
    for inside in (y % 64 < 3, abs(x - y) < 3, abs(np.hypot(x - 128, y - 128) - 100) < 3):
        labels = slic(PHOTO, 20, mask=inside, enforce_connectivity=connected, start_label=start)
        assert np.unique(labels).tolist() == list(range(start - 1, labels.max() + 1))
        assert 14 <= labels.max() + 1 - start <= 30


def test_what_the_mask_leaves_out_may_be_nan():
    inside = np.tri(256, dtype=bool)
    spoiled = np.where(inside[..., None], PHOTO / 255, np.nan)
    assert np.array_equal(slic(spoiled, 100.0, mask=inside), slic(PHOTO, 100, mask=inside))


def test_a_faint_picture_is_stretched():
    disc = np.hypot(*(np.mgrid[:128, :128] - 60)) < 37
    labels = slic(np.dstack([100 + 10 * disc] * 3).astype(np.uint8), 30)
    assert not set(labels[disc]) & set(labels[~disc])


def test_without_connectivity_labels_are_cells(cpu_device):
    labels = slic(PHOTO, 100, enforce_connectivity=False)
    assert labels.min() >= 1 and labels.max() <= 100 < pieces(labels)


def test_min_size_factor_bounds_the_pieces():
    sizes = np.bincount(slic(PHOTO, 100, min_size_factor=0.5).ravel())[2:]  # the first has no elder
    assert sizes.min() >= 0.5 * 256 * 256 / 100


@pytest.mark.parametrize("name", ["slic_zero", "spacing", "convert2lab", "max_size_factor"])
def test_unsupported_arguments_are_errors(name):
    with pytest.raises(TypeError, match=name):
        slic(PHOTO, **{name: True})


@pytest.mark.parametrize(
    ("picture", "options", "words"),
    [
        (PHOTO * 1.0, {}, "range 0–1"),
        (PHOTO.astype(int), {}, "int64"),
        (np.zeros((8, 8, 4), np.uint8), {}, "1 or 3 channels"),
        (PHOTO, {"channel_axis": None}, "channel_axis=None"),
        (PHOTO, {"mask": np.ones((3, 3))}, "mask has shape"),
        (PHOTO, {"start_label": 2}, "start_label"),
        (PHOTO[:0], {}, "pixels"),
    ],
)
def test_bad_input_is_named(picture, options, words):
    with pytest.raises(InputError, match=words):
        slic(picture, **options)

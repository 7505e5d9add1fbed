"""SLIC on every back end gives its reference's labels exactly, and those labels are sound."""

import multiprocessing

import numpy as np
import pytest
import torch

from usvs_ext import ops, reference
from usvs_ext.core.slic_plan import most_superpixels


def scene(height, width):
    """Smooth colours with sharp edges between them, and some grain. It is channels-last."""
    fields = torch.nn.functional.interpolate(
        torch.randn(1, 4, 6, 8), (height, width), mode="bicubic"
    )
    colours = 60 * fields[:, :3] + 70 * (fields[:, 3:] > 0) + 3 * torch.randn(1, 3, height, width)
    return (colours + 100).clamp(0, 255).byte().contiguous(memory_format=torch.channels_last)


def noise(*shape):
    return torch.randint(256, shape, dtype=torch.uint8)


def assert_exact(device, images, *settings):
    labels = ops.slic(images.to(device), *settings).cpu()
    assert labels.dtype == torch.int32
    assert torch.equal(labels, reference.slic(images, *settings))
    for picture in labels.numpy():
        count = len(np.unique(picture))
        assert (picture.min(), picture.max()) == (0, count - 1)
        assert count <= most_superpixels(*picture.shape, settings[0])
    return labels


PICTURES = {
    "scene": lambda: (scene(96, 131), 120),
    "planar": lambda: (scene(70, 90).contiguous(), 30),
    "batch": lambda: (noise(9, 3, 20, 33), 12),
    "noise": lambda: (noise(1, 3, 64, 200), 90, 1.0),
    "grey": lambda: (scene(64, 80)[:, :1], 40),
    "constant": lambda: (torch.full((1, 3, 50, 70), 9, dtype=torch.uint8), 35),
    "row": lambda: (noise(1, 3, 1, 300), 20),
    "column": lambda: (noise(1, 3, 300, 1), 20),
    "pixel": lambda: (noise(1, 3, 1, 1), 2000),
    "more segments than pixels": lambda: (noise(1, 3, 7, 9), 2000),
    "one segment": lambda: (scene(64, 150), 1),
    "stiff": lambda: (scene(80, 100), 6, 1e6),
    "one round": lambda: (scene(64, 64), 50, 10.0, 1),
    "float": lambda: (scene(64, 64) / 255, 50),
    "frame": lambda: (scene(384, 512), 2000),
}


@pytest.mark.parametrize("name", PICTURES)
def test_labels_equal_the_references(device, name):
    assert_exact(device, *PICTURES[name]())


@pytest.mark.parametrize("count", [1, 3, 7])
def test_thread_count_changes_nothing(cpu_device, threads, count):
    threads(count)
    assert_exact(cpu_device, scene(200, 300), 500)


def test_superpixels_keep_to_one_side_of_an_edge():
    y, x = np.mgrid[:120, :160]
    disc = (x - 70) ** 2 + (y - 55) ** 2 < 41**2
    picture = np.where(disc[..., None], [200, 40, 30], [30, 90, 140]).astype(np.uint8)
    labels = ops.slic(torch.from_numpy(picture).permute(2, 0, 1)[None], 200)[0].numpy()
    share = np.bincount(labels.ravel(), disc.ravel()) / np.bincount(labels.ravel())
    assert ((share[labels] > 0.5) != disc).mean() < 0.002


@pytest.mark.parametrize(
    ("images", "settings", "error", "words"),
    [
        (torch.rand(1, 3, 8, 8) * 255, (), ValueError, "range 0–1"),
        (torch.full((1, 3, 8, 8), torch.nan), (), ValueError, "range 0–1"),
        (torch.zeros(1, 3, 8, 8).long(), (), TypeError, "uint8"),
        (torch.zeros(1, 4, 8, 8), (), ValueError, "3 or 1"),
        (torch.zeros(1, 3, 8, 8), (0,), ValueError, "n_segments"),
        (torch.zeros(1, 3, 8, 8), (4, -1.0), ValueError, "compactness"),
        (torch.zeros(1).byte().expand(1, 3, 20_000, 20_000), (), ValueError, "pixels"),
    ],
)
def test_bad_input_is_named(images, settings, error, words):
    with pytest.raises(error, match=words):
        ops.slic(images, *settings)


def test_empty_batch(device):
    assert ops.slic(torch.empty(0, 3, 5, 6, device=device)).shape == (0, 5, 6)


def _count_labels(picture):
    return int(ops.slic(torch.from_numpy(picture), 300).numpy().max())


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_does_not_hang():
    picture = scene(200, 300).numpy()
    expected = _count_labels(picture)  # starts the threads that the child will lack
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(_count_labels, [picture]).get(timeout=60) == expected

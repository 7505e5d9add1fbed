"""SLIC against fast-slic, in speed and in quality, and recolouring against SLIC."""

from functools import partial
from itertools import product

import cv2
import numpy as np
import pytest
import skimage
import torch
from drawn import public_data
from scipy.io import loadmat

from usvs_ext import Segmenter, ops
from usvs_ext.core.slic_plan import most_superpixels
from usvs_ext.data.scenes import draw_scene
from usvs_ext.media.pictures import read_picture
from usvs_ext.superpixels import slic

SIZES = {"512x384": (512, 384), "1920x1080": (1920, 1080)}
pytestmark = pytest.mark.usefixtures("on_cpu")


def photo(size):
    return cv2.resize(skimage.data.astronaut()[:384], SIZES[size], interpolation=cv2.INTER_CUBIC)


def as_batch(picture):
    return torch.from_numpy(picture).permute(2, 0, 1)[None]


def fast_slic(picture, count, compactness=10):
    """A new object each time, as a used one starts from its last centres."""
    from fast_slic.avx2 import SlicAvx2

    options = {"convert_to_lab": True, "num_threads": torch.get_num_threads()}
    return SlicAvx2(num_components=count, compactness=compactness, **options).iterate(picture)


@pytest.mark.parametrize("face", ["torch", "numpy"])
@pytest.mark.parametrize("count", [500, 2000, 4000])
@pytest.mark.parametrize("size", SIZES)
def test_slic(race, size, count, face):
    picture = photo(size)
    images = as_batch(picture)
    ours = (lambda: ops.slic(images, count)) if face == "torch" else lambda: slic(picture, count)
    race(ours, {"fast-slic": lambda: fast_slic(picture, count)}, 2)


@pytest.mark.parametrize("size", SIZES)
def test_recolouring_against_slic(race, size):
    frame = draw_scene(0, SIZES[size][::-1]).picture
    scores, images = torch.from_numpy(Segmenter()(frame).scores)[None], as_batch(frame)
    labels, count = ops.slic(images), most_superpixels(*frame.shape[:2], 2000)
    peers = {"floor: our SLIC": lambda: ops.slic(images)}
    race(lambda: ops.recolor(scores, labels, num_superpixels=count), peers, 4)


def edges(labels):
    found = np.zeros(labels.shape, np.uint8)
    found[:, :-1] |= labels[:, 1:] != labels[:, :-1]
    found[:-1] |= labels[1:] != labels[:-1]
    return found


def quality(segment, photos):
    """Segment count, share of edge pixels, boundary recall within 2 pixels, achievable accuracy."""
    rows = []
    for picture, truths in photos:
        labels = segment(picture).astype(np.int64)
        labels -= labels.min()
        own = edges(labels)
        near = cv2.dilate(own, np.ones((5, 5), np.uint8))
        for truth in truths:
            kinds = int(truth.max()) + 1
            table = np.bincount(
                (labels * kinds + truth).ravel(), minlength=(labels.max() + 1) * kinds
            )
            accuracy = table.reshape(-1, kinds).max(1).sum() / labels.size
            rows.append(
                [len(np.unique(labels)), own.mean(), near[edges(truth) > 0].mean(), accuracy]
            )
    return np.mean(rows, 0)


@pytest.mark.realdata
@pytest.mark.parametrize("count", [500, 2000])
def test_slic_quality(count, capsys):
    folder = public_data() / "bsds"
    photos = [
        (
            read_picture(path),
            [t["Segmentation"][0, 0] for t in loadmat(path.with_suffix(".mat"))["groundTruth"][0]],
        )
        for path in sorted(folder.rglob("*.jpg"))
    ]
    theirs = quality(lambda picture: fast_slic(picture, count), photos)

    def segment(setting, picture):
        return ops.slic(as_batch(picture), *setting)[0].numpy()

    # Of our settings that give no more segments and no more edge, the one nearest to the peer in
    # those two is compared. Quality plays no part in the choice.
    settings = product(
        [round(count * share) for share in (0.82, 0.85, 0.88, 0.91, 0.94)], (8, 8.5, 9, 9.5)
    )
    tried = {setting: quality(partial(segment, setting), photos) for setting in settings}
    fair = [setting for setting in tried if (tried[setting] <= theirs)[:2].all()]
    asked, compactness = max(fair, key=lambda setting: (tried[setting] / theirs)[:2].sum())
    ours = tried[asked, compactness]
    with capsys.disabled():
        print(f"\nK = {count}: segments, edge share, boundary recall, achievable accuracy")
        print(f"  fast-slic {theirs.round(4).tolist()}")
        print(f"  ours      {ours.round(4).tolist()} at K = {asked}, compactness {compactness:.1f}")
    assert ours[2] >= theirs[2] - 0.005
    assert ours[3] >= theirs[3] - 0.002

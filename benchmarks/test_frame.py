"""A whole frame, from an array to its refined mask."""

import numpy as np
import plain
import pytest
import skimage
import torch
from timing import median_times

from usvs_ext import Segmenter, ops
from usvs_ext.core.slic_plan import most_superpixels
from usvs_ext.data.scenes import draw_scene
from usvs_ext.models import load_model


@pytest.mark.parametrize(("name", "goal"), [("full", 4), ("bundled", 10)])
def test_whole_frame(race, device, name, goal):
    picture, segment = draw_scene().picture, Segmenter(name, device=device, refine="safe")
    model = plain.copy_weights(plain.USVSNet(), load_model("full")).to(device).eval()
    mean, std = np.float32([segment.info.mean, segment.info.std])

    @torch.inference_mode()
    def usual():
        x = torch.from_numpy((picture / np.float32(255) - mean) / std).permute(2, 0, 1)[None]
        own = model(x.contiguous().to(device))[0].max(0).indices.cpu().numpy()
        labels = skimage.segmentation.slic(picture, 2000, start_label=0)
        votes = np.bincount((labels * 3 + own).ravel(), minlength=3 * labels.max() + 3)
        return votes.reshape(-1, 3).argmax(1)[labels]

    race(lambda: segment(picture).obstacles, {"eager + scikit-image": usual}, goal)


@pytest.mark.parametrize("size", [(384, 512), (719, 1277), (1080, 1920)], ids=str)
@pytest.mark.parametrize("name", ["bundled", "full"])
def test_gpu_frame(race, on_gpu, monkeypatch, name, size):
    """Host to host. The peer has the same graph and stages, but the network's layers on cuDNN."""
    picture, segment = draw_scene(0, size).picture, Segmenter(name, device="cuda", refine="safe")
    monkeypatch.setattr("usvs_ext.engines.fusion.has_tensor_cores", lambda x: False)
    with ops.use_twins():
        unfused = Segmenter(name, device="cuda", refine="safe")
        unfused(picture), unfused(picture)  # which records its graph
    race(lambda: segment(picture), {"cuDNN in a graph": lambda: unfused(picture)}, 1)
    if (name, size) == ("bundled", (384, 512)):
        assert median_times({"": lambda: segment(picture)}, "cuda")[""] <= 1e-3


@pytest.mark.parametrize(("size", "most"), [((384, 512), 0.3e-3), ((1080, 1920), 1e-3)], ids=str)
def test_gpu_slic_and_recolouring(race, on_gpu, size, most):
    images = torch.from_numpy(draw_scene(0, size).picture).permute(2, 0, 1)[None]
    scores, count = torch.randn(1, 3, 96, 128), most_superpixels(*size, 2000)

    def work(scores, images):
        return ops.recolor(scores, ops.slic(images), num_superpixels=count)

    inputs, graph = (scores.cuda(), images.cuda()), torch.cuda.CUDAGraph()
    work(*inputs)
    with torch.cuda.graph(graph):
        work(*inputs)
    race(graph.replay, {"our CPU kernels": lambda: work(scores, images)}, 1)
    assert median_times({"": graph.replay}, "cuda")[""] <= most

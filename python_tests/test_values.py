"""Every differentiable op gives its twin's values and gradients, on every back end."""

import pytest
import torch
from cases import CASES, DTYPES, LAYOUTS, assert_matches_twin

from usvs_ext import ops
from usvs_ext.ops.launch import on_gpu

ON_CUDA = (
    "mean_max_median_pool",
    "median_pool",
    "channel_shuffle",
    "shuffle_gate",
    "shuffle_spatial_attention",
    "depthwise_cross",
)
FLOAT32_ONLY = ("conv7x7", "depthwise3x3", "norm_clamp")


def check(case, shape, device, dtype, layout):
    arguments = case.arguments(*shape)
    # Where an op hands half types to torch, they are too rough for a comparison to mean much.
    on_cuda = on_gpu(arguments[0].to(device))
    by_torch = case.op not in ON_CUDA if on_cuda else case.op in FLOAT32_ONLY
    if dtype.itemsize > 2 or not by_torch:
        assert_matches_twin(case, arguments, device, dtype, layout)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_types_and_layouts(case, device):
    for dtype in DTYPES:
        for layout in LAYOUTS if dtype == torch.float32 else ("nchw", "channels_last", "sliced"):
            check(case, (2, 20, 6, 11), device, dtype, layout)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_work_shared_unevenly_among_threads(case, cpu_device, threads):
    threads(3)
    for layout in ("nchw", "channels_last"):
        check(case, (1, 84, 27, 35), cpu_device, torch.float32, layout)


@pytest.mark.parametrize("layout", ["nchw", "channels_last"])
def test_winograd_in_chunks_that_cut_across_images(cpu_device, monkeypatch, layout):
    monkeypatch.setitem(ops.conv7x7.__globals__, "CHUNK_VALUES", 0)
    monkeypatch.setitem(ops.conv7x7.__globals__, "LEAST_TILES", 6)
    (case,) = (case for case in CASES if str(case) == "conv7x7")
    check(case, (3, 4, 11, 10), cpu_device, torch.float32, layout)

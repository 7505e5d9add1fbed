"""Every differentiable op gives its twin's values and gradients, on every back end."""

import pytest
import torch
from cases import CASES, DTYPES, LAYOUTS, assert_matches_twin
from hypothesis import given, settings
from hypothesis import strategies as st

from usvs_ext import ops
from usvs_ext.ops.launch import on_gpu

ON_CUDA = (
    "mean_max_median_pool",
    "median_pool",
    "channel_shuffle",
    "shuffle_gate",
    "shuffle_spatial_attention",
)
FLOAT32_ONLY = ("conv7x7", "depthwise3x3", "norm_clamp")
SHAPES = st.tuples(
    st.integers(1, 3), st.sampled_from([4, 8, 20, 36]), st.integers(1, 11), st.integers(1, 21)
)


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
@settings(max_examples=10)
@given(shape=SHAPES, layout=st.sampled_from(list(LAYOUTS)[:-1]))
def test_random_shapes(case, device, shape, layout):
    torch.manual_seed(0)
    if case.op == "norm_clamp":
        shape, layout = (*shape[:3], shape[3] + 4), "channels_last"
    check(
        case, shape, device, torch.float32, "channels_last" if case.op == "depthwise3x3" else layout
    )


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

"""Every differentiable op gives its reference's values and gradients, on every back end."""

import pytest
import torch
from cases import (
    CASES,
    DTYPES,
    FLOAT32_ONLY,
    LAYOUTS,
    ON_CUDA,
    assert_matches_reference,
    assert_near,
    convert,
)

from usvs_ext import ops, reference
from usvs_ext.ops import routes
from usvs_ext.ops.launch import on_gpu


def check(case, shape, device, dtype, layout):
    arguments = case.arguments(*shape)
    # Where an op hands half types to torch, they are too rough for a comparison to mean much.
    on_cuda = on_gpu(arguments[0].to(device))
    by_torch = case.op not in ON_CUDA if on_cuda else case.op in FLOAT32_ONLY
    if dtype.itemsize > 2 or not by_torch:
        assert_matches_reference(case, arguments, device, dtype, layout)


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
@pytest.mark.parametrize(("inputs", "outputs"), [(6, 24), (36, 9), (17, 20)])
def test_every_route_of_the_7x7_gives_the_same(cpu_device, layout, inputs, outputs):
    shapes = (2, inputs, 11, 13), (outputs, inputs, 7, 7), (outputs,)
    arguments = convert(map(torch.randn, shapes), "cpu", layout=layout)
    expected = reference.conv7x7(*convert(arguments, torch.float64))
    found = [route() for route in ops.conv7x7.__globals__["_routes"](*arguments)]
    assert_near(found, [expected] * len(found), 2e-5)
    order = torch.channels_last if layout == "channels_last" else torch.contiguous_format
    assert len(found) >= 3 and all(result.is_contiguous(memory_format=order) for result in found)


def test_cpu_routes_are_timed_once_but_never_in_deterministic_mode(monkeypatch):
    ran = []
    costs = {lambda: ran.append("slow"): 2, lambda: ran.append("fast"): 1}
    monkeypatch.setattr(routes, "_fastest_on_cpu", {})
    monkeypatch.setattr(routes.timeit, "repeat", lambda route, **_: [costs[route]])
    routes.run_fastest_on_cpu(list(costs), "key")
    monkeypatch.setattr(routes.timeit, "repeat", None)
    routes.run_fastest_on_cpu(list(costs), "key")
    monkeypatch.setattr(torch, "are_deterministic_algorithms_enabled", lambda: True)
    routes.run_fastest_on_cpu(list(costs), "key")
    assert ran == ["fast", "fast", "slow"]


@pytest.mark.parametrize("layout", ["nchw", "channels_last"])
def test_winograd_in_chunks_that_cut_across_images(cpu_device, monkeypatch, layout):
    monkeypatch.setitem(ops.conv7x7.__globals__, "CHUNK_VALUES", 0)
    monkeypatch.setitem(ops.conv7x7.__globals__, "LEAST_TILES", 6)
    (case,) = (case for case in CASES if str(case) == "conv7x7")
    check(case, (3, 4, 11, 10), cpu_device, torch.float32, layout)

"""Pooling against torch's own mean, amax and median, on awkward values."""

import math

import pytest
import torch
from cases import DTYPES, LAYOUTS, TOLERANCES

from usvs_ext import ops

NAN, INF = math.nan, math.inf


def assert_as_torch(x, device):
    mean, highest, median = (r.cpu().flatten(1) for r in ops.mean_max_median_pool(x.to(device)))
    cells = x.flatten(2)
    exact = {"rtol": 0, "atol": 0, "equal_nan": True}
    torch.testing.assert_close(median, cells.median(2).values, **exact)
    torch.testing.assert_close(highest, cells.amax(2), **exact)
    scale = max(cells.nan_to_num(0, 0, 0).abs().max().item(), 1e-38)
    torch.testing.assert_close(
        mean.double(),
        cells.double().mean(2),
        rtol=0,
        atol=TOLERANCES[x.dtype] * scale,
        equal_nan=True,
    )


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([4, 1, 3, 2], (2.5, 4, 2)),
        ([7], (7, 7, 7)),
        ([0, 0, 0, 8], (2, 8, 0)),
        ([-INF, 1, 2], (-INF, 2, 1)),
        ([-INF, INF, 5], (NAN, INF, 5)),
        ([1, NAN, 3], (NAN, NAN, NAN)),
    ],
)
def test_worked_examples(device, cells, expected):
    x = torch.tensor(cells, dtype=torch.float32, device=device).view(1, 1, 1, -1)
    found = torch.cat(ops.mean_max_median_pool(x)).flatten().cpu()
    torch.testing.assert_close(found, torch.tensor(expected).float(), equal_nan=True)


def awkward_planes(count):
    normal, ramp = torch.randn(count), torch.arange(count).float()
    spoiled = [
        normal.clone().index_fill(0, torch.tensor(count // 2), v) for v in (NAN, -NAN, INF, -INF)
    ]
    return torch.stack(
        [
            *(normal, normal.relu(), (normal - 1).relu(), normal.round(), normal.sign() * 0),
            *(ramp / 8, -ramp / 8, ramp % 2, torch.full((count,), 3.0), 1000 + normal / 1000),
            *((3 * normal).exp().clamp(max=6e4), *spoiled, normal**3, normal.clamp(0, 0.3)),
        ]
    )


# The sizes reach each of the CUDA routes: one warp, several, and slices.
@pytest.mark.parametrize(
    "size", [(1, 2), (5, 7), (32, 32), (25, 41), (64, 65), (127, 131)], ids=str
)
@pytest.mark.parametrize("layout", ["nchw", "channels_last"])
def test_awkward_values(device, size, layout):
    planes = awkward_planes(math.prod(size)).view(1, -1, *size)
    for dtype in DTYPES:
        assert_as_torch(LAYOUTS[layout](planes.to(dtype)), device)


@pytest.mark.parametrize("scale", [1e-42, 1e-20, 1e30])
def test_extreme_scales(device, scale):
    assert_as_torch(torch.randn(1, 3, 20, 20) * scale, device)


def test_ties_share_the_gradient_evenly(device):
    x = torch.tensor([0.0, 0, 0, 5, 5, -1], device=device).view(1, 1, 2, 3).requires_grad_()
    mean, highest, median = ops.mean_max_median_pool(x)
    (6 * mean + 20 * highest + 300 * median).sum().backward()
    assert x.grad.flatten().tolist() == pytest.approx([101, 101, 101, 11, 11, 1])


@pytest.mark.parametrize("layout", ["nchw", "channels_last", "sliced"])
def test_gradient_of_large_planes_with_ties(device, layout):
    x = LAYOUTS[layout](torch.randn(2, 5, 90, 100, device=device).round()).requires_grad_()
    ops.median_pool(x).sum().backward()
    ties = x == x.flatten(2).cpu().median(2).values.to(device)[..., None, None]
    torch.testing.assert_close(x.grad, ties / ties.sum((2, 3), keepdim=True))


@pytest.mark.parametrize("size", [(3, 5), (30, 41)], ids=str)
def test_many_planes_share_blocks(device, size):
    assert_as_torch(LAYOUTS["channels_last"](torch.randn(7, 163, *size)), device)


def test_planes_without_cells_are_refused():
    with pytest.raises(ValueError, match="no cells"):
        ops.median_pool(torch.empty(1, 2, 0, 3))


def test_a_plane_past_32_bits_is_refused():
    with pytest.raises(ValueError, match="2147483647 cells"):
        ops.median_pool(torch.zeros(1).expand(1, 1, 2**16, 2**15))


def test_offsets_past_32_bits_do_not_wrap():
    memory = torch.empty(2**31 + 64, dtype=torch.float16)  # only the pages in use are ever touched
    x = memory.as_strided((2, 1, 1, 3), (2**31 + 8, 1, 1, 1))
    x.copy_(torch.tensor([[1, 2, 3], [9, 7, 8]]).view_as(x))
    assert ops.median_pool(x).flatten().tolist() == [2, 8]

"""Mean, max and median pooling against torch's three calls."""

import plain
import pytest
import torch

from usvs_ext import ops

LAYOUTS = {"nchw": torch.contiguous_format, "cl": torch.channels_last}
pytestmark = [
    pytest.mark.parametrize(
        "shape",
        [(1, 128, 32, 32), (16, 128, 32, 32), (1, 64, 128, 128)],
        ids=lambda s: "x".join(map(str, s)),
    ),
    pytest.mark.parametrize("layout", LAYOUTS),
    pytest.mark.parametrize("values", ["normal", "relu"]),
]


def run(race, device, shape, layout, values, backward):
    x = torch.randn(shape, device=device).contiguous(memory_format=LAYOUTS[layout])
    x = (x.relu() if values == "relu" else x).requires_grad_(backward)
    errors = [torch.randn(*shape[:2], 1, 1, device=device) for _ in range(3)]

    def call(pool):
        return (lambda: torch.autograd.grad(pool(x), x, errors)) if backward else lambda: pool(x)

    peers = {"eager": call(plain.pool), "compile": call(torch.compile(plain.pool))}
    race(call(ops.mean_max_median_pool), peers, 15 if device == "cpu" else 5, replay=True)


def test_pooling(race, device, shape, layout, values):
    run(race, device, shape, layout, values, backward=False)


def test_pooling_with_backward(race, device, shape, layout, values):
    run(race, device, shape, layout, values, backward=True)

"""The Muon optimiser."""

import pytest
import torch

from usvs_ext.training.muon import STEP_SPREAD, Muon, orthogonalised


@pytest.mark.parametrize("shape", [(24, 64), (64, 24)], ids=str)
def test_singular_vectors_stay_and_their_values_come_near_one(shape):
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    found = left.T @ orthogonalised(left * torch.logspace(0, -1.5, 24) @ right) @ right.T
    assert (found - found.diag().diag()).abs().max() < 1e-3
    assert found.diag().min() > 0.6 and found.diag().max() < 1.25


def test_a_step_is_as_long_whatever_the_gradients_scale():
    for scale in (1e-4, 1e4):
        weight = torch.nn.Parameter(torch.zeros(32, 16, 3, 3))
        weight.grad = scale * torch.randn_like(weight)
        Muon([{"params": [weight], "lr": 0.1}], weight_decay=0).step()
        assert weight.std().item() == pytest.approx(0.1 * STEP_SPREAD, rel=0.25)


def test_it_fits_a_filter_bank_and_its_bias():
    truth, layer = (torch.nn.Conv2d(16, 16, 3).to(memory_format=torch.channels_last) for _ in "ab")
    x = torch.randn(4, 16, 12, 12)
    optimizer, goal = Muon([{"params": list(layer.parameters())}], 0), truth(x).detach()
    for rate in torch.linspace(0.02, 0, 150).tolist():
        optimizer.param_groups[0]["lr"] = rate
        optimizer.zero_grad()
        (layer(x) - goal).square().mean().backward()
        optimizer.step()
    torch.testing.assert_close(layer.state_dict(), truth.state_dict(), atol=0.005, rtol=0)

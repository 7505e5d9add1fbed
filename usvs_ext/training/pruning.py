"""Starting a compact network's encoder from a trained USVS-Net's.

Each inverted residual keeps the hidden channels that best predict its output, and its last
convolution is fitted again to make up for those that went.
"""

from collections.abc import Iterable
from typing import Any

import torch
from timm.models._efficientnet_blocks import InvertedResidual
from torch import Tensor

from usvs_ext.models import Network

MOST_CELLS = 2048
"""Of each picture's map that go into the statistics."""


@torch.no_grad()
def prune_into(compact: Network, full: Network, images: Iterable[Tensor]) -> None:
    """``images`` are normalised batches like those that the network will see."""
    blocks: dict[str, Any] = {
        name: full.encoder.get_submodule(name)
        for name, module in compact.encoder.named_modules()
        if isinstance(module, InvertedResidual)
    }
    weights, moments = full.encoder.state_dict(), _moments(full, blocks, images)
    for name, block in blocks.items():
        mean = moments[name][-1, :-1] / moments[name][-1, -1]
        covariance = moments[name][:-1, :-1] / moments[name][-1, -1] - mean.outer(mean)
        covariance.diagonal().add_(1e-4 * covariance.diagonal().mean() + 1e-12)
        mix = block.conv_pwl.weight.flatten(1).double()
        gain = block.bn3.norm.weight / (block.bn3.norm.running_var + block.bn3.norm.eps).sqrt()
        count = compact.encoder.get_submodule(name).conv_dw.in_channels
        kept = choose_channels(covariance, gain[:, None] * mix, count)
        fitted = torch.linalg.solve(covariance[kept][:, kept], covariance[kept] @ mix.T).T
        for part in ("conv_pw", "bn1", "conv_dw", "bn2"):
            for key, value in getattr(block, part).state_dict().items():
                weights[f"{name}.{part}.{key}"] = value[kept] if value.ndim else value
        weights[f"{name}.conv_pwl.weight"] = fitted[..., None, None]
        shift = fitted @ mean[kept] - mix @ mean
        weights[f"{name}.bn3.norm.running_mean"] = block.bn3.norm.running_mean + shift
    compact.encoder.load_state_dict({key: weights[key] for key in compact.encoder.state_dict()})


def choose_channels(covariance: Tensor, mix: Tensor, count: int) -> list[int]:
    """Greedily, the channels of x that explain the most variance of ``mix @ x``."""
    left, explained, kept = covariance.clone(), mix @ covariance, list[int]()
    for _ in range(count):
        gains = explained.square().sum(0) / left.diagonal().clamp(min=1e-30)
        gains[kept] = -1
        kept.append(best := int(gains.argmax()))
        share = left[best] / left[best, best]
        explained -= explained[:, best].outer(share)
        left -= left[:, best].outer(share)
    return sorted(kept)


def _moments(full: Network, blocks: dict[str, Any], images: Iterable[Tensor]) -> dict[str, Tensor]:
    """For each block, the sum of x·xᵀ over its hidden vectors, each with a 1 appended."""
    sums: dict[str, Any] = dict.fromkeys(blocks, 0)

    def watch(name: str) -> Any:
        def add(_: object, inputs: tuple[Tensor]) -> None:
            cells = inputs[0].movedim(1, -1).flatten(0, 2)
            cells = cells[:: len(cells) // MOST_CELLS | 1]
            cells = torch.nn.functional.pad(cells, (0, 1), value=1)
            sums[name] += (cells.T @ cells).double()

        return blocks[name].conv_pwl.register_forward_pre_hook(add)

    hooks = [watch(name) for name in blocks]
    for batch in images:
        full.eval().encoder(batch)
    for hook in hooks:
        hook.remove()
    return sums

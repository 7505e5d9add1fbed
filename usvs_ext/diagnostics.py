"""Whether the kernels give the right answers on this machine."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from usvs_ext import ops, reference
from usvs_ext.devices import pick_device
from usvs_ext.nn import GCSA, MECS

TOLERANCES = {torch.float32: 5e-3, torch.float16: 1e-2, torch.bfloat16: 5e-2}
"""Relative to the largest value. Float32 allows for TF32."""


def check_ops(device: str = "auto") -> Iterator[tuple[str, bool]]:
    """Run each op on ``device``, and yield its name and whether it agrees with its reference."""
    where, generator = pick_device(device), torch.Generator().manual_seed(0)

    def normal(*shape: int) -> Tensor:
        return torch.randn(shape, generator=generator)

    x = normal(2, 64, 12, 20)
    filters = normal(16, 64, 7, 7) / 56, normal(16), normal(64, 16, 7, 7) / 28, normal(64)
    differentiable: dict[str, tuple[Any, ...]] = {
        "mean_max_median_pool": (x.relu(),),
        "channel_shuffle": (x, 4),
        "shuffle_gate": (x, normal(*x.shape), 4),
        "depthwise_cross": (x, normal(64, 69) / 5),
        "conv7x7": (x, *filters[:2]),
    }
    for dtype in TOLERANCES:
        if (
            dtype == torch.bfloat16
            and where.type == "cuda"
            and torch.cuda.get_device_capability(where)[0] < 8
        ):
            continue
        label = str(dtype).removeprefix("torch.")
        for name, args in differentiable.items():
            yield f"{name}, {label}", _agrees(name, args, where, dtype, backward=True)
        name = "shuffle_spatial_attention"
        with ops.prefer_own_kernels():
            agrees = _agrees(name, (x, *filters), where, dtype, backward=False)
        yield f"{name}, {label}", agrees
        for block in (MECS, GCSA):
            yield f"{block.__name__}, {label}", _block_agrees(block, x, where, dtype)

    pictures = torch.nn.functional.interpolate(normal(2, 3, 9, 12), (96, 128), mode="bicubic")
    pictures = (pictures.sigmoid() * 255).byte()
    labels, scores = reference.slic(pictures, 150), normal(2, 3, 24, 32)
    yield "slic", torch.equal(ops.slic(pictures.to(where), 150).cpu(), labels)
    for mode in ("off", "safe", "majority"):
        mask = ops.recolor(scores.to(where), labels.to(where), mode)
        yield f"recolor, {mode}", torch.equal(mask.cpu(), reference.recolor(scores, labels, mode))


@torch.no_grad()
def _block_agrees(
    kind: type[MECS | GCSA], x: Tensor, device: torch.device, dtype: torch.dtype
) -> bool:
    block = kind(x.shape[1]).eval()
    with ops.use_twins():
        expected = block(x)
    with ops.prefer_own_kernels():
        found = block.to(device, dtype)(x.to(device, dtype))
    return _is_near(found.cpu().float(), expected, dtype)


def _is_near(found: Tensor, expected: Tensor, dtype: torch.dtype) -> bool:
    return bool((found - expected).abs().max() <= TOLERANCES[dtype] * expected.abs().max())


def _agrees(
    name: str, args: tuple[Any, ...], device: torch.device, dtype: torch.dtype, backward: bool
) -> bool:
    def run(module: object, target: torch.device | torch.dtype) -> list[Tensor]:
        moved = [
            a.to(dtype, copy=True).to(target).requires_grad_(backward)
            if isinstance(a, Tensor)
            else a
            for a in args
        ]
        results = getattr(module, name)(*moved)
        results = [results] if isinstance(results, Tensor) else list(results)
        if backward:
            tensors = [a for a in moved if isinstance(a, Tensor)]
            results += torch.autograd.grad(results, tensors, [r.detach() for r in results])
        return [result.detach().cpu().float() for result in results]

    pairs = zip(run(ops, device), run(reference, torch.float32), strict=True)
    return all(_is_near(found, expected, dtype) for found, expected in pairs)

"""The table of differentiable ops, and the ways in which a tensor can lie in memory.

An op joins every test of the contract by adding a row to ``CASES``.
"""

from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from unittest import mock

import torch
from torch import Tensor, randn

from usvs_ext import native, ops, reference

DTYPES = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
TOLERANCES = {torch.float32: 2e-5, torch.float64: 1e-11, torch.float16: 6e-3, torch.bfloat16: 5e-2}
"""Relative to the largest value."""
TF32_TOLERANCE = 3e-3


def _inside_larger(x, layout):
    n, c, h, w = x.shape
    larger = x.new_zeros(n, c + 2, h + 1, w + 3).contiguous(memory_format=layout)
    return larger[:, 1 : c + 1, 1:, 2 : w + 2].copy_(x)


LAYOUTS = {
    "nchw": lambda x: x.contiguous(),
    "channels_last": lambda x: x.contiguous(memory_format=torch.channels_last),
    "sliced": lambda x: _inside_larger(x, torch.contiguous_format),
    "sliced_channels_last": lambda x: _inside_larger(x, torch.channels_last),
    "transposed": lambda x: x.mT.contiguous().mT,
    "stepped": lambda x: x.repeat_interleave(2, 3)[..., ::2],
    "expanded": lambda x: x[:1, :, :1].expand_as(x),
}


@dataclass(frozen=True)
class Case:
    """``arguments(n, c, h, w)`` gives an op's arguments for an input of that shape; c is 4k."""

    op: str
    arguments: Callable
    label: str = ""
    learned: int | None = None
    """How many of the results take a gradient, if not all."""

    def __str__(self):
        return self.op + self.label

    def call(self, module, *arguments):
        results = getattr(module, self.op)(*arguments)
        return (results,) if isinstance(results, Tensor) else tuple(results)

    def ours(self, *arguments):
        return self.call(ops, *arguments)

    def reference(self, *arguments):
        return self.call(reference, *arguments)


def _filters(inputs, outputs):
    return randn(outputs, inputs, 7, 7) / (7 * inputs**0.5), randn(outputs)


def _attention(n, c, h, w):
    # The bias keeps the hidden map clear of ReLU's kink, where rounding would change the gradient.
    weight, bias = _filters(c, c // 4 + 5)
    return randn(n, c, h, w), weight, 6 * bias.sign(), *(t / 4 for t in _filters(c // 4 + 5, c)), 4


def _gates(n, c, h, w, depth):
    return randn(n, depth, h, w), randn(n, 1, c, w), randn(n, 1, c, h)


CASES = [
    Case("mean_max_median_pool", lambda *s: (randn(s),)),
    Case("median_pool", lambda *s: (randn(s),)),
    Case("channel_shuffle", lambda *s: (randn(s), 4)),
    Case("shuffle_gate", lambda *s: (randn(s), 3 * randn(s), 4)),
    Case("shuffle_gate", lambda *s: (randn(s), 3 * randn(s), 1), "-plain"),
    Case("shuffle_spatial_attention", _attention),
    Case("conv7x7", lambda n, c, h, w: (randn(n, c + 13, h, w), *_filters(c + 13, 17))),
    Case("conv7x7", lambda n, c, h, w: (randn(n, 2, h, w), *_filters(2, 3)), "-thin"),
    Case("depthwise_cross", lambda *s: (randn(s), randn(s[1], 69) / 5)),
    Case("depthwise3x3", lambda *s: (randn(s), randn(s[1], 1, 3, 3), randn(s[1]), 2, 1), "-stride"),
    Case(
        "depthwise3x3", lambda *s: (randn(s), randn(s[1], 1, 3, 3), randn(s[1]), 1, 3), "-dilated"
    ),
    Case(
        "norm_clamp", lambda *s: (randn(s) + 3, randn(s[1]), randn(s[1]), 1e-5, 0.0, 1.5), learned=1
    ),
    Case("axis_pool", lambda *s: (randn(s), (2, 2, 2)), "-triplet"),
    Case("axis_pool", lambda *s: (randn(s), (0, 1, 1)), "-coordinate"),
    Case("axis_gate", lambda *s: (randn(s), *_gates(*s, 1), False), "-triplet"),
    Case("axis_gate", lambda *s: (randn(s), *_gates(*s, 0), True), "-coordinate"),
]


ON_CUDA = (
    "mean_max_median_pool",
    "median_pool",
    "channel_shuffle",
    "shuffle_gate",
    "shuffle_spatial_attention",
    "depthwise_cross",
)
FLOAT32_ONLY = ("conv7x7", "depthwise3x3", "norm_clamp")
CHANNELS_LAST_ONLY = ("depthwise3x3", "norm_clamp")


def has_kernel(case, x):
    """Whether the docs promise our kernel for this input. If so, no test may pass on a fallback."""
    if ops.launch.on_gpu(x):
        return case.op in ON_CUDA
    is_channels_last = x.stride(1) == 1 and x[0, 0].numel() > 1
    return (case.op not in FLOAT32_ONLY or x.dtype == torch.float32) and (
        case.op not in CHANNELS_LAST_ONLY or is_channels_last
    )


@contextmanager
def kernels_launched():
    """A list that gains the name of each of our kernels that runs."""
    names, cpu, launch_cuda = [], native.cpu, ops.launch._launch_cuda

    class Watched:
        def __getattr__(self, kernel):
            names.append(kernel)
            return getattr(cpu, kernel)

    def watched_cuda(kernel, *arguments):
        names.append(kernel)
        launch_cuda(kernel, *arguments)

    with (
        mock.patch.object(native, "cpu", Watched()),
        mock.patch.object(ops.launch, "_launch_cuda", watched_cuda),
    ):
        yield names


def convert(arguments, *target, layout="nchw", learn=False):
    """The arguments with each tensor moved to ``target``, and each map laid out as named."""

    def one(tensor):
        tensor = tensor.detach().to(*target, copy=True)
        if tensor.dim() == 4 and (layout != "expanded" or tensor.shape[2:] != (7, 7)):
            tensor = LAYOUTS[layout](tensor)
        return tensor.requires_grad_(learn)

    return [one(a) if isinstance(a, Tensor) else a for a in arguments]


def tensors_of(arguments):
    return [a for a in arguments if isinstance(a, Tensor)]


def assert_near(found, expected, tolerance):
    """Each tensor is within ``tolerance`` of the largest expected value."""
    for a, b in zip(found, expected, strict=True):
        scale = b.detach().abs().max().item() if b.numel() else 0
        torch.testing.assert_close(
            a.detach().cpu().double(),
            b.detach().cpu().double(),
            rtol=0,
            atol=tolerance * max(scale, 0.1),
        )


def assert_matches_reference(case, arguments, device, dtype, layout):
    """Values, with and without autograd, and gradients agree with the reference's in float64."""
    ours = convert(arguments, device, dtype, layout=layout, learn=True)
    theirs = convert(ours, "cpu", torch.float64, learn=True)
    tolerance = TOLERANCES[dtype]
    if dtype == torch.float32 and ops.launch.on_gpu(ours[0]) and case.op in CONVOLUTIONS:
        tolerance = TF32_TOLERANCE
    expected = case.reference(*theirs)
    with torch.no_grad():
        assert_near(case.ours(*ours), expected, tolerance)
    with kernels_launched() as kernels:
        found = case.ours(*ours)
    assert kernels or not has_kernel(case, ours[0]), "it fell back to the reference"
    assert all(result.dtype == dtype for result in found)
    errors = convert(
        [torch.randn(r.shape) for r in found[: case.learned]], device, dtype, layout=layout
    )

    def gradients(results, inputs, errors):
        return torch.autograd.grad(
            results[: case.learned], tensors_of(inputs), errors, materialize_grads=True
        )

    wide = convert(errors, "cpu", torch.float64)
    assert_near(gradients(found, ours, errors), gradients(expected, theirs, wide), tolerance)


CONVOLUTIONS = {"shuffle_spatial_attention", "conv7x7", "depthwise3x3"}

"""Registering an op under ``torch.ops.usvs``, with the rules that every op needs."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from usvs_ext.native import _C
from usvs_ext.ops.torch_state import is_ordinary

LIBRARY = torch.library.Library("usvs", "DEF")
Function = Callable[..., Any]


def needs_gradient(args: tuple[Any, ...]) -> bool:
    """Whether autograd would record a call on ``args``."""
    return torch.is_grad_enabled() and any(isinstance(a, Tensor) and a.requires_grad for a in args)


class Op:
    """Calls a registered op. Ordinary tensors skip the dispatcher, as it can outlast a kernel."""

    def __init__(self, overload: Any, run: Function) -> None:
        self.overload, self.run = overload, run
        self.run_with_gradient: Function = overload

    def __call__(self, *args: Any) -> Any:
        if not is_ordinary(args):
            return self.overload(*args)
        return (self.run_with_gradient if needs_gradient(args) else self.run)(*args)


def define(schema: str, allocate: Function, fill: Function) -> Op:
    """Register an op and return it.

    ``allocate(*args)`` checks the arguments and returns empty results; it is also the rule for
    fake and meta tensors. ``fill(results, *args)`` computes them.
    """
    name = LIBRARY.define(schema, tags=(torch.Tag.pt2_compliant_tag,))

    def run(*args: Any) -> Any:
        results = allocate(*args)
        largest = results[0] if isinstance(results, tuple) else results
        if largest.nbytes >= _C.large_bytes and largest.is_cpu:
            for result in results if isinstance(results, tuple) else [results]:
                _C.prefer_huge_pages(result.data_ptr(), result.nbytes)
        fill(results, *args)
        return results

    LIBRARY.impl(name, run, "CPU")
    LIBRARY.impl(name, run, "CUDA")
    torch.library.register_fake(f"usvs::{name}", allocate, lib=LIBRARY)
    return Op(getattr(torch.ops.usvs, name).default, run)


def define_composite(schema: str, function: Function) -> None:
    """Register an op that is made of other ops, from which it gets all its rules."""
    name = LIBRARY.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    LIBRARY.impl(name, function, "CompositeImplicitAutograd")


def register_gradient(
    op: Op, backward: Function | None, reference: Function, saved_outputs: slice | None = None
) -> None:
    """``backward(grads, *args)`` gives the gradients of the leading tensor arguments.

    The op's results in ``saved_outputs`` follow ``args``. When the gradient must itself be
    differentiable, or there is no ``backward``, autograd works it out from the plain ``reference``.
    """

    def save(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        ctx.count = sum(isinstance(value, Tensor) for value in inputs)
        ctx.settings = inputs[ctx.count :]
        ctx.save_for_backward(
            *inputs[: ctx.count], *(output[saved_outputs] if saved_outputs else ())
        )

    def differentiate(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        saved = ctx.saved_tensors
        tensors, outputs = saved[: ctx.count], saved[ctx.count :]
        if torch.is_grad_enabled() or backward is None:
            results, pull_back = torch.func.vjp(lambda *t: reference(*t, *ctx.settings), *tensors)[
                :2
            ]
            found = pull_back(grads if isinstance(results, tuple) else grads[0])
        else:
            found = backward(grads, *tensors, *ctx.settings, *outputs)
        return *found, *[None] * len(ctx.settings)

    register_autograd(op, differentiate, save)


def register_autograd(op: Op, differentiate: Function, save: Function) -> None:
    """Give both ways of calling an op the two halves of a ``torch.autograd.Function``."""

    def forward(ctx: Any, *args: Any) -> Any:
        results = op.run(*args)
        save(ctx, args, results)
        return results

    methods = {"forward": staticmethod(forward), "backward": staticmethod(differentiate)}
    function: Any = type(op.overload.name(), (torch.autograd.Function,), methods)
    op.run_with_gradient = function.apply
    torch.library.register_autograd(op.overload, differentiate, setup_context=save, lib=LIBRARY)


def register_batching(op: Op, batched: int = 1) -> None:
    """``vmap`` folds its axis into the batch of the first ``batched`` arguments.

    If it maps over any other argument, such as a weight, the op runs once for each entry.
    """

    def rule(info: Any, dims: Sequence[int | None], *args: Any) -> tuple[Any, Any]:
        size = info.batch_size
        pairs = list(zip(args, dims, strict=False))
        if any(isinstance(dim, int) for dim in dims[batched:]):
            calls = [
                op(*(a.select(d, i) if isinstance(d, int) else a for a, d in pairs))
                for i in range(size)
            ]
            if isinstance(calls[0], Tensor):
                return torch.stack(calls), 0
            return tuple(map(torch.stack, zip(*calls, strict=True))), 0
        moved = [
            a.expand(size, *a.shape) if d is None else a.movedim(d, 0) for a, d in pairs[:batched]
        ]
        results = op(*(a.flatten(0, 1) for a in moved), *args[batched:])
        if isinstance(results, Tensor):
            return results.unflatten(0, moved[0].shape[:2]), 0
        return tuple(result.unflatten(0, moved[0].shape[:2]) for result in results), 0

    torch.library.register_vmap(op.overload, rule, lib=LIBRARY)


def autocast(*tensors: Tensor) -> Sequence[Tensor]:
    """The tensors in autocast's type where it is on, as torch's convolutions would take them."""
    device = tensors[0].device.type
    if device == "meta" or not torch.is_autocast_enabled(device):
        return tensors
    dtype = torch.get_autocast_dtype(device)
    return [t if t.dtype == torch.float64 else t.to(dtype) for t in tensors]

"""Calling a native kernel on torch tensors."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.onnx import is_in_onnx_export

from usvs_ext import native
from usvs_ext.ops.torch_state import is_differentiating_functionally

NO_CUDA_BUILD = f"usvs-ext was built without CUDA. {native._C.rebuild_advice}"
EMULATING = False
"""The tests set this to send CPU tensors down the CUDA routes."""
_DTYPES = {getattr(torch, name): code for code, name in enumerate(native.DTYPES)}
_references_wanted = 0  # a plain number, as torch's tracer can't read a ContextVar


@contextmanager
def use_twins() -> Iterator[None]:
    """Inside this, on every thread, the differentiable ops run as their plain-torch references."""
    global _references_wanted
    _references_wanted += 1
    try:
        yield
    finally:
        _references_wanted -= 1


def on_gpu(x: Tensor) -> bool:
    """Whether ops on ``x`` take their CUDA routes."""
    return x.is_cuda or (EMULATING and x.is_cpu)


def needs_twin(x: Tensor) -> bool:
    """Whether an op that has only a CPU kernel must run as plain torch."""
    return on_gpu(x) or must_be_plain()


def must_be_plain() -> bool:
    """Whether torch is doing something that can't see through a custom op.

    That is ONNX export, ``torch.func.grad`` and forward-mode derivatives, which would come out 0.
    """
    return _references_wanted > 0 or is_in_onnx_export() or is_differentiating_functionally()


def launch(kernel: str, first: Tensor, *rest: Any) -> None:
    """Run a kernel on the device of ``first``. An empty ``first`` means that there is no work."""
    if first.numel() == 0:
        return
    if on_gpu(first):
        launch_on(first.device, kernel, first, *rest)
    else:
        context = native._C.Context(torch.get_num_threads())
        getattr(native.cpu, kernel)(context, *_describe((first, *rest)))


def launch_on(device: torch.device, kernel: str, *arguments: Any) -> None:
    """Put a CUDA kernel on torch's current stream for ``device``."""
    _launch_cuda(kernel, device, _describe(arguments))


def _describe(arguments: tuple[Any, ...]) -> list[Any]:
    return [
        (a.data_ptr(), _DTYPES[a.dtype], a.shape, a.stride())
        if isinstance(a, Tensor)
        else (_describe(a) if type(a) is tuple else a)
        for a in arguments
    ]


def _launch_cuda(kernel: str, device: torch.device, arguments: list[Any]) -> None:
    if not native._C.cuda_architectures:
        raise RuntimeError(NO_CUDA_BUILD)
    index = device.index or 0
    with torch.cuda.device(index):
        stream = torch.cuda.current_stream(index).cuda_stream
        context = native._C.Context(index, stream, scratch_allocator(device))
        getattr(native._C.cuda, kernel)(context, *arguments)


def scratch_allocator(device: torch.device) -> Callable[[int], int]:
    """A function from a byte count to an address, whose memory lives as long as it does."""
    held = []

    def allocate(count: int) -> int:
        held.append(torch.empty(count, dtype=torch.uint8, device=device))
        return held[-1].data_ptr()

    return allocate

"""Checks and allocations that the ops share."""

from collections.abc import Sequence

import torch
from torch import Tensor

FLOATS = (torch.float32, torch.float64, torch.float16, torch.bfloat16)
MAX_PLANE = 2**31 - 1


def check_map(x: Tensor, name: str = "x") -> None:
    """Refuse anything but a float (N, C, H, W) tensor."""
    if x.dim() != 4:
        raise ValueError(f"{name} must have shape (N, C, H, W), got {tuple(x.shape)}")
    if x.dtype not in FLOATS:
        raise TypeError(f"{name} must be float32, float64, float16 or bfloat16, got {x.dtype}")
    if x.shape[2] * x.shape[3] > MAX_PLANE:
        raise ValueError(f"{name} has more than {MAX_PLANE} cells in a plane")


def check_beside(x: Tensor, other: Tensor, shape: tuple[int, ...], name: str) -> None:
    """Refuse ``other`` unless it has this shape, and the type and device of ``x``."""
    if other.shape != shape:
        raise ValueError(f"{name} must have shape {tuple(shape)}, got {tuple(other.shape)}")
    if other.dtype != x.dtype or other.device != x.device:
        raise TypeError(
            f"{name} must be {x.dtype} on {x.device}, got {other.dtype} on {other.device}"
        )


def is_channels_last(x: Tensor) -> bool:
    """Whether channels are what lies side by side, even if ``x`` is a slice."""
    return x.stride(1) == 1 and x.shape[1] > 1 and x.shape[2] * x.shape[3] > 1


def empty_map(like: Tensor, channels: int | None = None) -> Tensor:
    """A dense tensor with the type, size and layout of ``like``."""
    layout = torch.channels_last if is_channels_last(like) else torch.contiguous_format
    if channels is None:
        return torch.empty_like(like, memory_format=layout)
    shape = (like.shape[0], channels, *like.shape[2:])
    return torch.empty(shape, dtype=like.dtype, device=like.device, memory_format=layout)


def suits_pixel_rows(x: Tensor) -> bool:
    """Whether ``x`` is for the kernels that take only channels-last float32 on the CPU."""
    return x.dim() == 4 and x.dtype == torch.float32 and is_channels_last(x) and x.numel() > 0


def as_pixel_rows(x: Tensor) -> Tensor:
    """``x`` as those kernels take it."""
    return x.contiguous(memory_format=torch.channels_last)


def empty_pixel_rows(x: Tensor, shape: Sequence[int]) -> Tensor:
    """Check the input of one of those kernels, and make room for its result."""
    check_map(x)
    if x.dtype != torch.float32 or x.is_cuda or x.numel() == 0:
        raise TypeError(f"this kernel takes float32 cells on the CPU, got {x.dtype} on {x.device}")
    return torch.empty(shape, dtype=x.dtype, device=x.device, memory_format=torch.channels_last)


def promote(x: Tensor, *others: Tensor) -> Sequence[Tensor]:
    """Float tensors in their common type. Autocast leaves them in different ones."""
    dtype = x.dtype
    for other in others:
        if other.dtype != dtype and x.is_floating_point():
            dtype = torch.promote_types(dtype, other.dtype)
    return [t if t.dtype == dtype else t.to(dtype) for t in (x, *others)]


def real_dtype(x: Tensor) -> torch.dtype:
    """The type in which kernels compute on ``x``."""
    return torch.float64 if x.dtype == torch.float64 else torch.float32

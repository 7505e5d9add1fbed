"""Checks and allocations that the ops share."""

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
    return bool(x.stride(1) == 1 and x.shape[1] > 1 and x.shape[2] * x.shape[3] > 1)


def empty_map(like: Tensor, channels: int | None = None) -> Tensor:
    """A dense tensor with the type, size and layout of ``like``."""
    n, c, h, w = like.shape
    layout = torch.channels_last if is_channels_last(like) else torch.contiguous_format
    shape = (n, c if channels is None else channels, h, w)
    return torch.empty(shape, dtype=like.dtype, device=like.device, memory_format=layout)


def real_dtype(x: Tensor) -> torch.dtype:
    """The type in which kernels compute on ``x``."""
    return torch.float64 if x.dtype == torch.float64 else torch.float32

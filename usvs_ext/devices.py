"""What the ``device`` setting means."""

import torch

from usvs_ext import native
from usvs_ext.errors import InputError
from usvs_ext.native import check_device_name
from usvs_ext.ops.launch import NO_CUDA_BUILD


def why_no_cuda() -> str | None:
    """The reason that the CUDA kernels can't be used, or None if they can."""
    if not torch.cuda.is_available():
        return "torch finds no GPU" if torch.version.cuda else "this torch is a CPU build"
    return None if native._C.cuda_architectures else NO_CUDA_BUILD


def pick_device(name: str | torch.device) -> torch.device:
    """``"cpu"``, ``"cuda"``, ``"cuda:1"``, or ``"auto"`` for the GPU when it can be used."""
    name = check_device_name(name)
    if name == "auto":
        name = "cpu" if why_no_cuda() else "cuda"
    device = torch.device(name)
    if device.type == "cuda":
        if reason := why_no_cuda():
            raise InputError(f"can't use {name}: {reason}")
        if (device.index or 0) >= torch.cuda.device_count():
            raise InputError(f"can't use {name}: there are {torch.cuda.device_count()} GPUs")
    return device

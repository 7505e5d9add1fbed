"""What the ``device`` setting means."""

import logging

import torch

from usvs_ext import native, ops
from usvs_ext.core.errors import InputError, first_line
from usvs_ext.native import check_device_name
from usvs_ext.ops.launch import NO_CUDA_BUILD

log = logging.getLogger(__name__)


def why_no_cuda(name: str = "cuda") -> str | None:
    """The reason that the CUDA kernels can't be used on this GPU, or None if they can."""
    if not torch.cuda.is_available():
        return "torch finds no GPU" if torch.version.cuda else "this torch is a CPU build"
    if not native._C.cuda_architectures:
        return NO_CUDA_BUILD
    if (torch.device(name).index or 0) >= torch.cuda.device_count():
        return f"there are {torch.cuda.device_count()} GPUs"
    # Only running something shows that both builds, torch's and ours, suit this GPU and driver.
    try:
        cells = torch.arange(5.0, device=numbered_gpu(name)).view(1, 1, 1, 5)
        return None if ops.median_pool(cells).item() == 2 else "a test kernel gave a wrong answer"
    except RuntimeError as error:
        return first_line(error)


def numbered_gpu(name: str) -> torch.device:
    """``"cuda:N"``, or for ``"cuda"`` this thread's current GPU, which another's need not be."""
    index = torch.device(name).index
    return torch.device("cuda", torch.cuda.current_device() if index is None else index)


def pick_device(name: str | torch.device) -> torch.device:
    """``"cpu"``, ``"cuda"``, ``"cuda:1"``, or ``"auto"`` for the GPU when it can be used."""
    name = check_device_name(name)
    if name == "cpu":
        return torch.device(name)
    wanted = "cuda" if name == "auto" else name
    if (reason := why_no_cuda(wanted)) is None:
        return torch.device(wanted)
    if name != "auto":
        raise InputError(f"can't use {name}: {reason}")
    if torch.cuda.is_available():
        log.warning("usvs: running on the CPU, as the GPU can't be used: %s", reason)
    return torch.device("cpu")

"""The processes that share a run, when torchrun or `accelerate launch` starts several."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
import torch.distributed as dist

from usvs_ext import native
from usvs_ext.devices import pick_device


@dataclass(frozen=True)
class ProcessGroup:
    """This process's place among them. The first validates and writes all files."""

    device: torch.device
    rank: int = 0
    size: int = 1

    def wait(self) -> None:
        """Return when all have called this."""
        if self.size > 1:
            dist.barrier()

    def share(self, model: torch.nn.Module) -> torch.nn.Module:
        """The model, with its gradients averaged over the group."""
        return torch.nn.parallel.DistributedDataParallel(model) if self.size > 1 else model


@contextmanager
def join_process_group(device: str) -> Iterator[ProcessGroup]:
    """Join the processes that the launcher's environment names, if there are any."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield ProcessGroup(pick_device(device))
        return
    # All must be on one kind of device, so here a GPU that fails its check is an error.
    name = native.check_device_name(device)
    has_gpus = torch.cuda.is_available() and native._C.cuda_architectures
    on_gpu = has_gpus if name == "auto" else name != "cpu"
    where = pick_device(f"cuda:{os.environ['LOCAL_RANK']}" if on_gpu else "cpu")
    if on_gpu:
        torch.cuda.set_device(where)
    # The others wait while the first validates, which on a large set takes long.
    dist.init_process_group("nccl" if where.type == "cuda" else "gloo", timeout=timedelta(hours=2))
    try:
        yield ProcessGroup(where, dist.get_rank(), dist.get_world_size())
    finally:
        dist.destroy_process_group()

"""The state from which a stopped run goes on, as one safetensors file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from usvs_ext.core.errors import DAMAGE, InputError
from usvs_ext.core.files import atomic_write
from usvs_ext.core.model_info import ModelInfo
from usvs_ext.training.recipe import Recipe

FORMAT_VERSION = 2

History = list[dict[str, float]]


@dataclass
class Run:
    """Everything about a run but its tensors. ``history`` has a row for each finished epoch."""

    recipe: Recipe
    info: ModelInfo
    history: History = field(default_factory=list)
    scaler: dict[str, Any] = field(default_factory=dict)
    teacher: str | None = None
    """The model file that a compact network learns from at first."""
    start: dict[str, float] | None = None
    """The starting model's scores, in a guarded run."""
    start_is_candidate: bool = False
    set_classes: list[str] = field(default_factory=list)
    """The names in the set, which the model may have more than."""
    validation_frames: int = 0
    classes_given: str | None = None
    joined: dict[str, list[str]] = field(default_factory=dict)
    """The classes that validation scores as one."""


def save_checkpoint(
    path: Path, run: Run, model: torch.nn.Module, optimizer: torch.optim.Optimizer
) -> None:
    """Replace the file atomically."""
    tensors = {f"model/{name}": value for name, value in model.state_dict().items()}
    for index, state in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{index}/{name}": value for name, value in state.items()}
    header = asdict(run) | {"format_version": FORMAT_VERSION, "info": run.info.to_metadata()}
    packed = {name: value.cpu().contiguous() for name, value in tensors.items()}
    with atomic_write(path) as scratch:
        scratch.write_bytes(save(packed, {"usvs_checkpoint": json.dumps(header)}))


def read_run(path: Path) -> Run:
    """The run that a checkpoint belongs to."""
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["usvs_checkpoint"])
        if header.pop("format_version") <= FORMAT_VERSION:
            header.pop("start_miou", None)  # format 1's, which only a last message used
            info = ModelInfo.from_metadata(header.pop("info"), path)
            return Run(Recipe(**header.pop("recipe")), info, **header)
    except (OSError, SafetensorError, *DAMAGE) as error:
        raise InputError(f"{path} is missing, damaged or not a checkpoint") from error
    raise InputError(f"{path} is from a later usvs-ext: upgrade to resume it")


def restore(path: Path, model: torch.nn.Module, optimizer: torch.optim.Optimizer) -> None:
    """Load a checkpoint's tensors."""
    tensors = load_file(path)
    model.load_state_dict({key: tensors[f"model/{key}"] for key in model.state_dict()})
    state, parameters = optimizer.state_dict(), list(model.parameters())
    for key, value in tensors.items():
        if key.startswith("optimizer/"):
            _, index, name = key.split("/")
            if value.ndim:  # the fused optimiser walks memory, so layouts must agree
                value = torch.empty_like(parameters[int(index)]).copy_(value)
            state["state"].setdefault(int(index), {})[name] = value
    optimizer.load_state_dict(state)

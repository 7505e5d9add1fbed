"""The state from which a stopped run goes on."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from usvs_ext.errors import InputError
from usvs_ext.files import atomic_write

FORMAT_VERSION = 1

History = list[dict[str, float]]


@dataclass
class Checkpoint:
    """A model's and an optimiser's state in one safetensors file, with the run's history."""

    path: Path
    model: torch.nn.Module
    optimizer: torch.optim.Optimizer
    settings: dict[str, Any]

    def save(self, history: History) -> None:
        """Replace the file atomically."""
        tensors = {f"model/{name}": value for name, value in self.model.state_dict().items()}
        for index, state in self.optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer/{index}/{name}": value for name, value in state.items()}
        header = {"format_version": FORMAT_VERSION, "settings": self.settings, "history": history}
        packed = {name: value.cpu().contiguous() for name, value in tensors.items()}
        with atomic_write(self.path) as scratch:
            scratch.write_bytes(save(packed, {"usvs_checkpoint": json.dumps(header)}))

    def load(self) -> History:
        """Restore the model and the optimiser, and return one row for each finished epoch."""
        try:
            with safe_open(self.path, "pt") as file:
                header = json.loads((file.metadata() or {})["usvs_checkpoint"])
                tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except (OSError, SafetensorError, KeyError) as error:
            raise InputError(f"{self.path} is missing or is not a checkpoint") from error
        if header["format_version"] > FORMAT_VERSION:
            raise InputError(f"{self.path} is from a later usvs-ext: upgrade to resume it")
        if header["settings"] != json.loads(json.dumps(self.settings)):
            raise InputError(f"resume with the run's own settings: {header['settings']}")

        self.model.load_state_dict(
            {key: tensors[f"model/{key}"] for key in self.model.state_dict()}
        )
        state = self.optimizer.state_dict()
        parameters = list(self.model.parameters())
        for key, value in tensors.items():
            if key.startswith("optimizer/"):
                _, index, name = key.split("/")
                if value.ndim:  # the fused optimiser walks memory, so layouts must agree
                    value = torch.empty_like(parameters[int(index)]).copy_(value)
                state["state"].setdefault(int(index), {})[name] = value
        self.optimizer.load_state_dict(state)
        return header["history"]

"""The optimiser's steps."""

import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import DataLoader

from usvs_ext.core.errors import InputError
from usvs_ext.models import Network, fold_for_inference, load_model
from usvs_ext.training.batches import Batch
from usvs_ext.training.checkpoint import Run
from usvs_ext.training.holding import Hold
from usvs_ext.training.losses import blindness_loss, distillation_loss, segmentation_loss
from usvs_ext.training.muon import Muon
from usvs_ext.training.process_group import ProcessGroup
from usvs_ext.training.recipe import TAUGHT_UNTIL

PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}

SAMPLING = {"ce+dice": 2}
"""The stride at which a loss is taken. At every pixel it would be a quarter of a step's time."""
SGD_DECAY, DECOUPLED_DECAY = 1e-4, 0.01


def _optimizer(name: str, groups: list[dict[str, Any]]) -> torch.optim.Optimizer:
    if name == "sgd":
        return torch.optim.SGD(groups, momentum=0.9, weight_decay=SGD_DECAY)
    if name == "muon":
        return Muon(groups, DECOUPLED_DECAY)
    decay = DECOUPLED_DECAY if name == "adamw" else 0
    return torch.optim.AdamW(groups, weight_decay=decay, fused=True)


class Stepper:
    """Trains one network by a run's recipe."""

    def __init__(self, model: Network, run: Run, group: ProcessGroup) -> None:
        self.run, self.device = run, group.device
        self.model = model.to(self.device).to(memory_format=torch.channels_last)
        self.shared = group.share(self.model)
        weights, count = list(model.parameters()), len(list(model.encoder.parameters()))
        groups = [
            {"params": weights[:count], "share": run.recipe.encoder_rate},
            {"params": weights[count:], "share": 1},
        ]
        self.optimizer = _optimizer(run.recipe.optimizer, groups)
        self.dtype = PRECISIONS.get(run.recipe.precision) or self._fastest_type()
        self.scaler = torch.GradScaler(self.device.type, enabled=self.dtype == torch.float16)
        if run.scaler:
            self.scaler.load_state_dict(run.scaler)
        self.mean, self.std = torch.tensor([run.info.mean, run.info.std], device=self.device)
        self._hold: Hold | None = None
        self.waited = 0.0
        """The seconds that the last epoch spent waiting for batches."""

    def hold_to(self, start: Path) -> None:
        """Keep the network near this model."""
        self._hold = Hold(start, self.run.info, self.device)

    def _fastest_type(self) -> torch.dtype:
        if self.device.type == "cpu":  # whose fastest kernels are ours, for float32
            return torch.float32
        return (
            torch.bfloat16
            if torch.cuda.get_device_capability(self.device)[0] >= 8
            else torch.float16
        )

    def epoch(self, epoch: int, batches: DataLoader[Batch]) -> Iterator[float]:
        """Take a step for each batch, and yield its loss."""
        recipe, self.waited = self.run.recipe, 0.0
        torch.manual_seed(recipe.seed * 100_003 + epoch)
        self.model.train()
        if self._hold:
            self._hold.freeze_statistics(self.model)
        teacher = None
        if self.run.teacher and epoch < TAUGHT_UNTIL * (recipe.epochs or 0):
            teacher = fold_for_inference(load_model(self.run.teacher)).to(self.device)
        ready = time.perf_counter()
        for step, batch in enumerate(batches):
            self.waited += time.perf_counter() - ready
            pictures, labels, weights, blindness = (
                t.to(self.device, non_blocking=True) for t in batch
            )
            rate = recipe.learning_rate_at(epoch + (step + 0.5) / len(batches))
            for part in self.optimizer.param_groups:
                part["lr"] = rate * part["share"]
            mixed = self.dtype != torch.float32
            with torch.autocast(self.device.type, self.dtype if mixed else None, enabled=mixed):
                images = pictures.sub_(self.mean).div_(self.std).permute(0, 3, 1, 2)
                logits, lesson = self.shared(images), teacher(images) if teacher else None
            scored, labels = self._hold.settled(logits, labels) if self._hold else (logits, labels)
            stride = SAMPLING.get(recipe.loss, 1)
            sampled = (t[..., ::stride, ::stride] for t in (scored, labels, weights))
            loss = segmentation_loss(recipe.loss, *sampled)
            if self.run.info.tells_blindness:
                loss = loss + blindness_loss(logits, blindness)
            if lesson is not None:
                loss = loss + distillation_loss(logits, lesson)
            if self._hold:
                loss = loss + self._hold.loss(images, logits, labels)
            self.scaler.scale(loss).backward()
            if not math.isfinite(loss.item()):
                raise InputError("the loss is no longer finite: lower the learning rate")
            self.scaler.step(self.optimizer)
            self.scaler.update()
            self.optimizer.zero_grad()
            yield loss.item()
            ready = time.perf_counter()
        self.run.scaler = self.scaler.state_dict()

"""Holding a network that is being fine-tuned near the model that it started from."""

from pathlib import Path

import torch
from torch import Tensor

from usvs_ext.core.model_info import UNKNOWN, ModelInfo
from usvs_ext.models import Network, fold_for_inference, load_model, read_model_info
from usvs_ext.training.losses import distillation_loss

ANY_OBSTACLE = UNKNOWN - 1
"""The label of an obstacle that is of none of a set's own kinds, such as a drawn one."""
NEVER = -1e4
"""A logit whose probability is 0, even in half precision."""


class Hold:
    """``info`` is the new model's. Where it has several classes for one of the start's, the
    highest of their logits stands for them all."""

    def __init__(self, start: Path, info: ModelInfo, device: torch.device) -> None:
        self._start = fold_for_inference(load_model(start)).to(device)
        self._obstacles = info.obstacle_ids()
        known, own = ([c.role for c in side.classes] for side in (read_model_info(start), info))
        self._heirs = [[i] for i in range(len(own))]
        """For each of the start's classes, those of the new model that stand for it."""
        if known != own:
            self._heirs = [[i for i, role in enumerate(own) if role == kept] for kept in known]
        self._parents = torch.full((UNKNOWN + 1,), UNKNOWN, device=device)
        for parent, heirs in enumerate(self._heirs):
            self._parents[heirs] = parent

    def freeze_statistics(self, model: Network) -> None:
        """Those of BatchNorm, which one outing's pictures would bend to themselves."""
        for layer in model.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.eval()

    def settled(self, logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Both for a plain loss. At an obstacle of any kind, the first kind stands for them all."""
        is_any, (first, *others) = labels == ANY_OBSTACLE, self._obstacles
        if others:
            joined = logits.clone()
            joined[:, first] = logits[:, self._obstacles].logsumexp(1)
            joined[:, others] = NEVER
            logits = torch.where(is_any[:, None], joined, logits)
        return logits, labels.masked_fill(is_any, first)

    def loss(self, images: Tensor, logits: Tensor, labels: Tensor) -> Tensor:
        """How far the logits are from the start's, where that agrees with the labels."""
        if not all(self._heirs):
            return logits.new_zeros(())
        if self._heirs != [[i] for i in range(logits.shape[1])]:
            logits = torch.stack([logits[:, heirs].amax(1) for heirs in self._heirs], 1)
        return distillation_loss(logits, self._start(images), self._parents[labels.long()])

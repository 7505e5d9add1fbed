"""The training loop."""

import csv
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import torch
from torch.utils.data import DataLoader

from usvs_ext import ops
from usvs_ext.data.dataset import Sample, find_samples
from usvs_ext.devices import pick_device
from usvs_ext.errors import InputError
from usvs_ext.evaluation import Confusion
from usvs_ext.files import make_fresh_folder
from usvs_ext.model_info import ModelInfo
from usvs_ext.models import USVSNet, create_model, save_model
from usvs_ext.models.inputs import Preparation
from usvs_ext.progress import OnStep, stay_quiet
from usvs_ext.training.batches import AugmentedSamples
from usvs_ext.training.checkpoint import Checkpoint
from usvs_ext.training.losses import segmentation_loss
from usvs_ext.training.recipe import Recipe


def train(
    data: str | os.PathLike[str],
    out: str | os.PathLike[str],
    recipe: Recipe = Recipe(),  # noqa: B008 (frozen)
    *,
    device: str = "auto",
    resume: bool = False,
    on_step: OnStep = stay_quiet,
) -> Path:
    """Train USVS-Net on ``data/train``, score it on ``data/val`` and return the best model's path.

    ``on_step`` is given the share of the work that is done and a line of status.
    """
    data, out, where = Path(data), Path(out), pick_device(device)
    training, validation = find_samples(data / "train"), find_samples(data / "val")
    info = ModelInfo(size=recipe.size, training_data=data.resolve().name)
    if not resume:
        make_fresh_folder(out)

    torch.manual_seed(recipe.seed)
    model = create_model(num_classes=len(info.classes), pretrained=recipe.pretrained and not resume)
    model.to(where).to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.01, fused=True)
    checkpoint = Checkpoint(out / "last.safetensors", model, optimizer, asdict(recipe))
    history = checkpoint.load() if resume else []

    for epoch in range(len(history), recipe.epochs):
        samples = AugmentedSamples(training, info, recipe.size_at(epoch), (recipe.seed, epoch))
        note = f"epoch {epoch + 1}/{recipe.epochs}"
        if history:
            note += f", mIoU {history[-1]['miou']:.1f}"
        losses = []
        for share, loss in _train_epoch(model, optimizer, samples, recipe, epoch):
            losses.append(loss)
            on_step(recipe.work_done(epoch, share), note)
        miou = _validate(model, validation, info)
        if all(miou > row["miou"] for row in history):
            save_model(model, info, out / "best.safetensors")
        history.append({"epoch": epoch + 1, "loss": sum(losses) / len(losses), "miou": miou})
        with (out / "metrics.csv").open("w", newline="") as file:
            table = csv.DictWriter(file, list(history[0]))
            table.writeheader()
            table.writerows(history)
        checkpoint.save(history)
    return out / "best.safetensors"


def _train_epoch(
    model: USVSNet,
    optimizer: torch.optim.Optimizer,
    samples: AugmentedSamples,
    recipe: Recipe,
    epoch: int,
) -> Iterator[tuple[float, float]]:
    """Take the epoch's steps, yielding the share done and the loss after each."""
    device = next(model.parameters()).device
    on_gpu = device.type == "cuda"
    loader = DataLoader(
        samples,
        recipe.batch_size,
        shuffle=True,
        generator=torch.Generator().manual_seed(recipe.seed * 100_003 + epoch),
        num_workers=min(8, len(os.sched_getaffinity(0))) if on_gpu else 0,
        drop_last=len(samples) > recipe.batch_size,
    )
    bfloat16 = on_gpu and torch.cuda.is_bf16_supported(including_emulation=False)
    model.train()
    for step, batch in enumerate(loader):
        pictures, labels, weights = (tensor.to(device) for tensor in batch)
        for group in optimizer.param_groups:
            group["lr"] = recipe.learning_rate_at(epoch + (step + 0.5) / len(loader))
        with torch.autocast(device.type, torch.bfloat16, enabled=bfloat16):
            logits = model(pictures.permute(0, 3, 1, 2))
        loss = segmentation_loss(logits, labels, weights)
        if not math.isfinite(loss.item()):
            raise InputError("the loss is no longer finite: lower the learning rate")
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        yield (step + 1) / len(loader), loss.item()


@torch.no_grad()
def _validate(model: USVSNet, samples: Sequence[Sample], info: ModelInfo) -> float:
    """The mIoU at the masks' own size, before any recolouring."""
    model.eval()
    device = next(model.parameters()).device
    prepare = Preparation(info).to(device)
    confusion = Confusion(len(info.classes))
    for sample in samples:
        picture, truth = sample.read()
        scores = model.scores(prepare(torch.from_numpy(picture).to(device)))
        confusion.add(truth, ops.resize_argmax(scores, truth.shape)[0].cpu().numpy())
    return confusion.miou()

"""A training run from its data to its files."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from usvs_ext.core.errors import InputError
from usvs_ext.core.files import PathLike, check_fresh_folder, holds_files, make_fresh_folder
from usvs_ext.core.model_info import UNKNOWN
from usvs_ext.core.progress import OnStep, stay_quiet
from usvs_ext.data.dataset import Classes, Dataset, open_dataset
from usvs_ext.data.samples import Sample, spread
from usvs_ext.inference.segmenter import Segmenter
from usvs_ext.media.sheets import write_sheet
from usvs_ext.models import Network, create_model, load_model, save_model
from usvs_ext.training.batches import load_epoch
from usvs_ext.training.calibration import calibrate
from usvs_ext.training.checkpoint import Run, read_run, restore, save_checkpoint
from usvs_ext.training.logs import write_logs
from usvs_ext.training.recipe import Recipe, conflicts
from usvs_ext.training.sampling import chances_of
from usvs_ext.training.start import first_model, namesake_of, settle
from usvs_ext.training.steps import Stepper
from usvs_ext.training.team import join_team
from usvs_ext.training.validation import validate

PRUNING_FRAMES = 64


def train(
    data: PathLike,
    out: PathLike,
    recipe: Recipe | None = None,
    *,
    classes: Classes = None,
    device: str = "auto",
    resume: bool = False,
    on_step: OnStep = stay_quiet,
) -> Path:
    """Train on a labelled set, and return the path of the model that did best in validation.

    With ``resume`` the run in ``out`` goes on, by its own recipe. ``on_step`` is given the share of
    the work that is done and a line of status.
    """
    out, recipe = Path(out), recipe or Recipe()
    checkpoint = out / "last.safetensors"
    if resume and not holds_files(out):
        if recipe == Recipe():  # its settings, if it had any, went with it
            raise InputError(f"{out} has no checkpoint: start the run again, with its options")
        resume = False
    if not resume:
        check_fresh_folder(out)
    with join_team(device) as team:
        dataset = open_dataset(data, classes)
        training, validation = dataset.train_and_val()
        if resume:
            model, run = _resumed(checkpoint, recipe, dataset)
        else:
            model, run = _fresh(recipe, dataset, training, validation, team.device)
        if min(run.recipe.batch_size, len(training)) < team.size:
            raise InputError(
                f"a batch is shared among the processes, so it needs {team.size} pictures"
            )
        chances = chances_of(dataset, training) if run.recipe.balance else np.ones(len(training))
        stepper, leads = Stepper(model, run, team), team.rank == 0
        if resume:
            restore(checkpoint, model, stepper.optimizer)
        team.wait()
        if leads and not resume:
            make_fresh_folder(out)
            save_checkpoint(checkpoint, run, model, stepper.optimizer)

        for epoch in range(len(run.history), run.recipe.epochs or 0):
            note = f"epoch {epoch + 1}/{run.recipe.epochs}"
            note += f", last mIoU {run.history[-1]['miou']:.1f}" if run.history else ""
            started, losses = time.perf_counter(), []
            batches = load_epoch(training, chances, dataset.labels, run, epoch, team)
            for loss in stepper.epoch(epoch, batches):
                losses.append(loss)
                if leads:
                    on_step(run.recipe.work_done(epoch, len(losses) / len(batches)), note)
            if leads:
                seconds = time.perf_counter() - started
                row = {"epoch": epoch + 1, "loss": statistics.fmean(losses), "seconds": seconds}
                _finish_epoch(
                    out, run, model, dataset, validation, row | {"data_seconds": stepper.waited}
                )
                save_checkpoint(checkpoint, run, model, stepper.optimizer)
            team.wait()
    best = out / "best.safetensors"
    if leads:
        on_step(1, "calibrating recolouring")
        # On the CPU, so that a model that half precision doesn't suit can't fail a finished run.
        info = calibrate(Segmenter(best, device="cpu"), validation, dataset.labels)
        save_model(load_model(best), info, best)
    return best


def _fresh(
    recipe: Recipe,
    dataset: Dataset,
    training: Sequence[Sample],
    validation: Sequence[Sample],
    device: torch.device,
) -> tuple[Network, Run]:
    seen = dataset.require_whole(
        [*training, *validation], lambda s: (s.mask.shape, s.mask.min() != UNKNOWN)
    )
    for name, part in (("training", seen[: len(training)]), ("validation", seen[len(training) :])):
        if not any(labelled for _, labelled in part):
            raise InputError(f"the {name} frames have no labelled pixels")
    recipe = settle(recipe, [size for size, _ in seen[: len(training)]])
    name = "/".join(dataset.path.resolve().parts[-2 if dataset.path.is_file() else -1 :])
    pictures = (sample.read(dataset.labels).picture for sample in spread(training, PRUNING_FRAMES))
    model, info = first_model(recipe, dataset.labels.classes, name, pictures)
    run = Run(recipe, replace(info, data_fingerprint=dataset.fingerprint()))
    namesake, compacts = namesake_of(recipe, info.classes)
    if namesake and compacts:
        run.teacher = str(namesake.resolve())
    elif namesake:
        run.start_miou = validate(model.to(device), info, validation, dataset.labels)[0].miou()
    return model, run


def _resumed(checkpoint: Path, asked: Recipe, dataset: Dataset) -> tuple[Network, Run]:
    run = read_run(checkpoint)
    if changed := conflicts(asked, run.recipe):
        settings = ", ".join(f"{name} {getattr(run.recipe, name)}" for name in changed)
        raise InputError(f"a run resumes with its own settings, and this one has {settings}")
    if (run.info.data_fingerprint, run.info.classes) != (
        dataset.fingerprint(),
        dataset.labels.classes,
    ):
        raise InputError(f"the run in {checkpoint.parent} was started on other frames or classes")
    return create_model(run.info.architecture, len(run.info.classes), **run.info.options), run


def _finish_epoch(
    out: Path,
    run: Run,
    model: Network,
    dataset: Dataset,
    validation: Sequence[Sample],
    row: dict[str, float],
) -> None:
    confusion, cells = validate(model, run.info, validation, dataset.labels)
    row |= {"miou": confusion.miou()}
    row |= {
        f"iou {c.name}": float(iou)
        for c, iou in zip(run.info.classes, confusion.iou(), strict=True)
    }
    row = {key: round(value, 5) for key, value in row.items()}
    if all(row["miou"] > earlier["miou"] for earlier in run.history):
        save_model(model, run.info, out / "best.safetensors")
        write_sheet(out / "samples.png", cells, 4)
    run.history.append(row)
    write_logs(out, run.history)

"""A training run from its data to its files."""

import shutil
import statistics
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from usvs_ext.core.errors import InputError
from usvs_ext.core.files import (
    PathLike,
    check_fresh_folder,
    holds_files,
    make_fresh_folder,
    user_path,
)
from usvs_ext.core.progress import OnStep, stay_quiet
from usvs_ext.data.dataset import Classes, Dataset, open_dataset
from usvs_ext.data.samples import Sample
from usvs_ext.inference.segmenter import Segmenter
from usvs_ext.media.sheets import write_sheet
from usvs_ext.models import Network, load_model, save_model
from usvs_ext.training import guard
from usvs_ext.training.batches import Pictures, load_epoch
from usvs_ext.training.calibration import calibrate, calibrate_on_boxes
from usvs_ext.training.checkpoint import Run, restore, save_checkpoint
from usvs_ext.training.logs import write_logs
from usvs_ext.training.process_group import join_process_group
from usvs_ext.training.recipe import Recipe
from usvs_ext.training.runs import dataset_to_resume, fresh_run, resumed_run
from usvs_ext.training.sampling import sample_weights
from usvs_ext.training.start import source_of
from usvs_ext.training.steps import Stepper
from usvs_ext.training.validation import Row, headline, validate

BEST, CHECKPOINT, START = "best.safetensors", "last.safetensors", "start.safetensors"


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
    """Train on a labelled set. By default this fine-tunes the bundled model.

    Args:
        data: The set's folder or YAML file.
        out: A new or empty folder for the run.
        recipe: How to train, such as ``Recipe(epochs=4)``.
        classes: The set's class names in the order of their values, or a file of them.
        device: ``"auto"``, ``"cpu"``, ``"cuda"`` or ``"cuda:N"``.
        resume: Whether to go on with the run in ``out``, by its own recipe.
        on_step: Is given the share of the work that is done, and a line of status.

    Returns:
        The path of the model that did best in validation. In a guarded run in which no epoch was
        better and as safe, it has the starting weights.

    Raises:
        InputError: If a file or a setting can't be used. Bad files are listed before any step.
    """
    out, recipe = user_path(out), recipe or Recipe()
    checkpoint = out / CHECKPOINT
    if resume and not holds_files(out):
        if recipe == Recipe():  # its settings, if it had any, went with it
            raise InputError(f"{out} has no checkpoint: start the run again, with its options")
        resume = False
    if not resume:
        check_fresh_folder(out)
    with join_process_group(device) as group:
        dataset = (
            dataset_to_resume(data, classes, checkpoint) if resume else open_dataset(data, classes)
        )
        training, validation = dataset.train_and_val()
        if resume:
            model, run = resumed_run(checkpoint, recipe, dataset)
        else:
            model, run = fresh_run(recipe, dataset, classes, group.device)
        if min(run.recipe.batch_size, len(training)) < group.size:
            raise InputError(
                f"a batch is shared among the processes, so it needs {group.size} pictures"
            )
        frequencies = (
            sample_weights(dataset, training) if run.recipe.balance else np.ones(len(training))
        )
        stepper, leads = Stepper(model, run, group), group.rank == 0
        if resume:
            restore(checkpoint, model, stepper.optimizer)
        group.wait()
        if leads and not resume:
            _start_files(out, run, model)
            save_checkpoint(checkpoint, run, model, stepper.optimizer)
        group.wait()
        pictures = Pictures(training, dataset.labels)
        if run.recipe.guarded:
            completer = guard.Completer.by(out / START, training, dataset.labels, run.info)
            pictures = replace(pictures, complete=completer)
            stepper.hold_to(out / START)

        for epoch in range(len(run.history), run.recipe.epochs or 0):
            note = f"epoch {epoch + 1}/{run.recipe.epochs}"
            note += ", last {} {:.1f}".format(*headline(run.history[-1])) if run.history else ""
            started, losses = time.perf_counter(), []
            batches = load_epoch(pictures, frequencies, run, epoch, group)
            for loss in stepper.epoch(epoch, batches):
                losses.append(loss)
                if leads:
                    on_step(run.recipe.work_done(epoch, len(losses) / len(batches)), note)
            if leads:
                seconds = time.perf_counter() - started
                row = {"epoch": epoch + 1, "loss": statistics.fmean(losses), "seconds": seconds}
                row["data_seconds"] = stepper.waited
                _finish_epoch(out, run, model, dataset, validation, row)
                save_checkpoint(checkpoint, run, model, stepper.optimizer)
            group.wait()
    best = out / BEST
    if leads:
        on_step(1, "calibrating")
        _calibrate(out, run, dataset)
    return best


def _calibrate(out: Path, run: Run, dataset: Dataset) -> None:
    """On the CPU, so that a model that half precision doesn't suit can't fail a finished run."""
    training, validation = dataset.train_and_val()
    if dataset.labels.of_objects:
        # From the epoch's own sensitivity, so that resuming a finished run doesn't raise it again.
        chosen = (best_row(run) or {}).get("sensitivity", run.info.sensitivity)
        best = Segmenter(out / BEST, device="cpu", sensitivity=chosen)
        start = Segmenter(out / START, device="cpu")
        info = calibrate_on_boxes(best, start, [*training, *validation], dataset.labels)
    else:
        info = calibrate(Segmenter(out / BEST, device="cpu"), validation, dataset.labels)
    save_model(load_model(out / BEST), info, out / BEST)


def best_row(run: Run) -> Row | None:
    """The scores of the epoch that is the best so far. None if the starting model still is."""
    safe = [row for row in run.history if run.start is None or guard.is_as_safe(row, run.start)]
    if run.start and run.start_is_candidate:
        safe = [row for row in safe if headline(row) > headline(run.start)]
    elif not safe:  # there is nothing else to give
        safe = run.history
    return max(safe, key=headline, default=None)


def _start_files(out: Path, run: Run, model: Network) -> None:
    make_fresh_folder(out)
    if run.start_is_candidate:  # with the set's own names and order
        save_model(model, run.info, out / START)
        save_model(model, run.info, out / BEST)
    elif run.recipe.guarded and (source := source_of(run.recipe)):
        shutil.copyfile(source, out / START)


def _finish_epoch(
    out: Path, run: Run, model: Network, dataset: Dataset, validation: Sequence[Sample], row: Row
) -> None:
    info, checked = run.info, {}
    if run.start:
        model = guard.part_way(model, out / START, run.start_is_candidate)
        checked = guard.check(model, info, run.start)
        info = replace(info, sensitivity=checked["sensitivity"])
    scores, cells = validate(model, info, validation, dataset.labels)
    run.history.append({key: round(value, 5) for key, value in (row | scores | checked).items()})
    if best_row(run) is run.history[-1]:
        save_model(model, info, out / BEST)
    if best_row(run) in (run.history[-1], None):
        write_sheet(out / "samples.png", cells, 4)
    write_logs(out, run.history)

"""Setting up a run and its network, anew or from a checkpoint."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from usvs_ext.core.errors import InputError
from usvs_ext.core.files import PathLike, user_path
from usvs_ext.core.model_info import UNKNOWN
from usvs_ext.data.dataset import Classes, Dataset, is_class_file, open_dataset
from usvs_ext.data.formats.labelme import BACKGROUND
from usvs_ext.data.samples import Sample, spread
from usvs_ext.evaluation.matching import match_classes
from usvs_ext.models import Network, create_model, read_model_info
from usvs_ext.training import guard
from usvs_ext.training.checkpoint import Run, read_run
from usvs_ext.training.completion import classes_to_train
from usvs_ext.training.holding import ANY_OBSTACLE
from usvs_ext.training.recipe import Recipe, conflicts
from usvs_ext.training.start import TUNING_RATE, first_model, namesake_of, settle, source_of
from usvs_ext.training.validation import validate

PRUNING_FRAMES = 64


def fresh_run(
    recipe: Recipe, dataset: Dataset, given: Classes, device: torch.device
) -> tuple[Network, Run]:
    """The first network, and in a guarded run its scores. ``given`` are the user's class names."""
    training, validation = dataset.train_and_val()
    if dataset.labels.of_objects:
        recipe = _for_boxes(recipe)
    asked_rate = recipe.learning_rate
    recipe = settle(recipe, _sizes_if_labelled(dataset, training, validation))
    own, source = dataset.labels.classes, source_of(recipe)
    known = read_model_info(source).classes if source else ()
    if not all(any(c.role == "water" for c in side) for side in (own, known)):
        recipe = replace(recipe, guarded=False)  # there is nothing in common to keep
    if len(own) + len(known) > ANY_OBSTACLE or all(c.role != "obstacle" for c in known):
        recipe = replace(recipe, guarded=False)  # drawn obstacles would have no label
    if dataset.labels.of_objects and not recipe.guarded:
        raise InputError("boxes say nothing of the water: they can only fine-tune in a guarded run")
    classes = own
    if recipe.guarded:
        classes = known if dataset.labels.of_objects else classes_to_train(own, known)
    # A model with new classes starts from their nearest ones, and can't yet tell them apart.
    has_new_classes = sorted(c.role for c in classes) != sorted(c.role for c in known)
    if source and has_new_classes and asked_rate is None:
        recipe = replace(recipe, learning_rate=TUNING_RATE)
    pictures = (sample.read(dataset.labels).picture for sample in spread(training, PRUNING_FRAMES))
    model, info = first_model(recipe, classes, dataset.name, pictures)

    if recipe.guarded and source:
        info = replace(info, sensitivity=read_model_info(source).sensitivity)

    names, run_given = _as_stored(given)
    run = Run(recipe, replace(info, data_fingerprint=dataset.fingerprint(), data_classes=names))
    run.classes_given = run_given
    if not dataset.labels.of_objects:
        run.joined = match_classes(own, classes).joined
    run.validation_frames = len(validation)
    run.set_classes = [c.name for c in own]
    namesake, compacts = namesake_of(recipe, info.classes)
    if namesake and compacts:
        run.teacher = str(namesake.resolve())
    if recipe.guarded and source:
        run.start_is_candidate = not has_new_classes
        run.start = validate(model.to(device), info, validation, dataset.labels)[0]
        run.start |= guard.check(model, info)
    return model, run


def _for_boxes(recipe: Recipe) -> Recipe:
    """What boxes mark is often so small or faint that shrinking or spoiling a picture hides it."""
    grow = 0 if recipe.grow == Recipe.grow else recipe.grow
    return replace(recipe, grow=grow, augmentation=recipe.augmentation or "mild")


def _as_stored(given: Classes) -> tuple[str, str | None]:
    """``--classes`` for the model file, which holds no paths, and for the checkpoint."""
    if given is None:
        return "", None
    if isinstance(given, str) and is_class_file(given):
        return "", str(user_path(given).resolve())
    names = given if isinstance(given, str) else ",".join(given)
    return names, names


def _sizes_if_labelled(
    dataset: Dataset, training: Sequence[Sample], validation: Sequence[Sample]
) -> list[tuple[int, ...]]:
    """Reads every file, and gives the training pictures' sizes."""
    seen = dataset.require_whole(
        [*training, *validation],
        lambda s: (s.mask.shape, s.mask.min() != UNKNOWN or (s.boxes is not None and len(s.boxes))),
    )
    for name, part in (("training", seen[: len(training)]), ("validation", seen[len(training) :])):
        if not any(labelled for _, labelled in part):
            raise InputError(f"the {name} frames have no labelled pixels")
    return [size for size, _ in seen[: len(training)]]


def dataset_to_resume(data: PathLike, given: Classes, checkpoint: Path) -> Dataset:
    """The set, with the classes that the run was started on."""
    run = read_run(checkpoint)
    dataset = open_dataset(data, run.classes_given if given is None else given)
    names = [c.name for c in run.info.classes]
    # In format 1, a Labelme set might have no class for what is left unpainted.
    if not run.set_classes and [c.name for c in dataset.labels.classes] == [*names, BACKGROUND]:
        return open_dataset(data, names)
    return dataset


def resumed_run(checkpoint: Path, asked: Recipe, dataset: Dataset) -> tuple[Network, Run]:
    """The stored run, and a network for its tensors, if it is of this set and these settings."""
    run = read_run(checkpoint)
    if changed := conflicts(asked, run.recipe):
        settings = ", ".join(f"{name} {getattr(run.recipe, name)}" for name in changed)
        raise InputError(f"a run resumes with its own settings, and this one has {settings}")
    started_on = run.info.data_fingerprint, run.set_classes or [c.name for c in run.info.classes]
    if started_on != (dataset.fingerprint(), [c.name for c in dataset.labels.classes]):
        raise InputError(f"the run in {checkpoint.parent} was started on other frames or classes")
    return create_model(run.info.architecture, len(run.info.classes), **run.info.options), run

"""Settling what a recipe leaves open, and making the network that a run starts from."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from usvs_ext.core.errors import InputError
from usvs_ext.core.model_info import NAMED_MODELS, ClassInfo, ModelInfo, find_model
from usvs_ext.media.pictures import UInt8Array
from usvs_ext.models import Network, create_model, load_model, read_model_info
from usvs_ext.models.inputs import Preparation
from usvs_ext.training.pruning import prune_into
from usvs_ext.training.recipe import Recipe

AREAS = 352 * 352, 384 * 512
"""Of the input by default. Small pictures are enlarged, as the logits come at a quarter of it."""
FRESH_EPOCHS, FRESH_RATE = 10, 2e-3
TUNING_EPOCHS, TUNING_RATE, GUARDED_RATE = 8, 1e-3, 2e-4
TIE_BREAK = 0.05
"""The share of its random weights that a class keeps, if another starts from the same one.
Equal weights would leave the choice between the two to rounding."""
LEAST_STEPS, MOST_EPOCHS = 120, 40


def source_of(recipe: Recipe) -> Path | None:
    """The model file that the run fine-tunes, if any."""
    if recipe.init in ("imagenet", "random"):
        return None
    return find_model(recipe.init)


def _network_of(recipe: Recipe, info: ModelInfo) -> Recipe:
    """The recipe, with the model file's network where it names none."""
    blocks = {key: value for key, value in info.options.items() if key != "encoder"}
    return replace(
        recipe,
        architecture=recipe.architecture or info.architecture,
        encoder=recipe.encoder or info.options.get("encoder", "mobilenetv2"),
        blocks={k: v for k, v in (blocks | recipe.blocks).items() if v != "on"},
    )


def _fits(recipe: Recipe, info: ModelInfo) -> bool:
    a, b = _network_of(recipe, info), _network_of(Recipe(), info)
    if recipe.blocks and a.architecture != "usvs-net":
        return False
    return (a.architecture, a.encoder, a.blocks) == (b.architecture, b.encoder, b.blocks)


def _compacts(recipe: Recipe, info: ModelInfo) -> bool:
    """Whether the run makes a compact network of a full one."""
    return (recipe.architecture, info.architecture) == ("usvs-net-compact", "usvs-net") and (
        _network_of(recipe, info).encoder == _network_of(Recipe(), info).encoder
    )


def namesake_of(recipe: Recipe, classes: tuple[ClassInfo, ...]) -> tuple[Path | None, bool]:
    """The starting model's file if it has these classes, and whether it is being compacted."""
    if not (source := source_of(recipe)):
        return None, False
    info = read_model_info(source)
    same_names = [c.name for c in info.classes] == [c.name for c in classes]
    return source if same_names else None, _compacts(recipe, info)


def settle(recipe: Recipe, sizes: Sequence[tuple[int, ...]]) -> Recipe:
    """Fill in every open field, given the sizes of the training pictures."""
    if recipe.init is None:
        fitting = (name for name in NAMED_MODELS if _fits(recipe, read_model_info(name)))
        recipe = replace(recipe, init=next(fitting, "imagenet"))
    source = source_of(recipe)
    info = read_model_info(source) if source else ModelInfo()
    if compacts := bool(source) and _compacts(recipe, info):
        info = replace(info, options={})
    elif source and not _fits(recipe, info):
        raise InputError(
            f"{recipe.init} is another network than the one asked for: use init imagenet"
        )
    height, width = (statistics.median(side) for side in zip(*sizes, strict=True))
    scale = math.sqrt(min(max(height * width, AREAS[0]), AREAS[1]) / (height * width))
    own = tuple(min(4096, max(32, round(side * scale / 16) * 16)) for side in (height, width))
    epochs, rate = (TUNING_EPOCHS, TUNING_RATE) if source else (FRESH_EPOCHS, FRESH_RATE)
    guarded = bool(source) and recipe.guarded is not False and not compacts
    for_a_small_set = min(
        MOST_EPOCHS, math.ceil(LEAST_STEPS / max(1, len(sizes) // recipe.batch_size))
    )
    return replace(
        _network_of(recipe, info),
        size=recipe.size or (info.size if source else (own[0], own[1])),
        epochs=recipe.epochs or max(epochs, for_a_small_set),
        learning_rate=recipe.learning_rate or (GUARDED_RATE if guarded else rate),
        guarded=guarded,
        augmentation=recipe.augmentation or ("staged" if source else "fading"),
        blinding=info.tells_blindness if recipe.blinding is None else recipe.blinding,
    )


def first_model(
    recipe: Recipe, classes: tuple[ClassInfo, ...], data_name: str, pictures: Iterable[UInt8Array]
) -> tuple[Network, ModelInfo]:
    """The network with its starting weights, and what its file will say.

    ``recipe`` is settled. ``pictures`` are read only to prune by.
    """
    assert recipe.architecture and recipe.size
    options, source = {"encoder": recipe.encoder, **recipe.blocks}, source_of(recipe)
    torch.manual_seed(recipe.seed)
    model = create_model(
        recipe.architecture, len(classes), pretrained=recipe.init == "imagenet", **options
    )
    info = ModelInfo(recipe.architecture, options, classes, recipe.size, training_data=data_name)
    info = replace(info, tells_blindness=bool(recipe.blinding))
    if source is None:
        config = model.encoder.pretrained_cfg
        return model, replace(info, mean=tuple(config["mean"]), std=tuple(config["std"]))

    earlier, trained = read_model_info(source), load_model(source)
    lineage = f"{data_name}, from a model trained on {earlier.training_data}"
    info = replace(
        info, mean=earlier.mean, std=earlier.std, training_data=lineage, license=earlier.license
    )
    if _compacts(recipe, earlier):
        prepare = Preparation(info)
        prune_into(model, trained, (prepare(torch.from_numpy(picture)) for picture in pictures))
        return model, info

    weights = trained.state_dict()
    parents = [_nearest(new, earlier.classes) for new in classes]
    for key, fresh in model.classifier.state_dict().items():
        old = weights[f"classifier.{key}"]
        for i, parent in enumerate(parents):
            if parent is not None:
                own = TIE_BREAK * fresh[i] if parents.count(parent) > 1 else 0
                fresh[i] = old[parent] + own
        weights[f"classifier.{key}"] = fresh
    model.load_state_dict(weights)
    return model, info


def _nearest(new: ClassInfo, known: Sequence[ClassInfo]) -> int | None:
    """The index of its namesake, or else of the first class of its role."""
    of_role = [i for i, c in enumerate(known) if c.role == new.role]
    namesakes = [i for i in of_role if known[i].name == new.name]
    return next(iter(namesakes + of_role), None)

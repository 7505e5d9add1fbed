"""Splitting a set into training and validation without touching its files."""

from dataclasses import replace

from usvs_ext.core.errors import InputError
from usvs_ext.core.files import (
    PathLike,
    atomic_write,
    check_fresh_folder,
    make_fresh_folder,
    user_path,
)
from usvs_ext.data.dataset import Classes, open_dataset
from usvs_ext.data.formats.description import to_yaml
from usvs_ext.data.sequences import VAL_SHARE, split_by_sequence
from usvs_ext.preparing.leaks import find_leaks, miniature


def split(
    data: PathLike,
    out: PathLike,
    val_share: float = VAL_SHARE,
    seed: int = 0,
    classes: Classes = None,
) -> dict[str, int]:
    """Write two lists of names and a ``dataset.yaml`` to ``out``. Returns the frames on each side.

    Training frames that are next to validation frames, or nearly the same as one, are left out.
    """
    out = user_path(out)
    check_fresh_folder(out)
    dataset = open_dataset(data, classes)
    if len(dataset.splits) > 1:
        raise InputError(f"{dataset.path} is already split into {', '.join(dataset.splits)}")
    train, val = split_by_sequence(dataset.samples, val_share, seed)
    miniatures = dataset.require_whole(train + val, miniature)
    leaks = dict(find_leaks(miniatures[: len(train)], miniatures[len(train) :]))
    sides = {"train": [sample for i, sample in enumerate(train) if i not in leaks], "val": val}
    if not sides["train"]:
        raise InputError("every frame is nearly the same as a validation frame: add other footage")
    make_fresh_folder(out)
    (whole,), parts = dataset.description.parts.values(), {}
    for name, samples in sides.items():
        (out / f"{name}.txt").write_text("".join(f"{sample.name}\n" for sample in samples), "utf-8")
        parts[name] = replace(whole, list=out / f"{name}.txt")
    with atomic_write(out / "dataset.yaml") as scratch:
        scratch.write_text(to_yaml(replace(dataset.description, parts=parts), out), "utf-8")
    counts = {name: len(samples) for name, samples in sides.items()}
    return counts | {"left out": len(dataset.samples) - sum(counts.values())}

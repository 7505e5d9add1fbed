"""Any labelled set, Labelme files above all, as plain pictures and palette masks."""

import shutil
from pathlib import Path

from PIL import Image

from usvs_ext.core.errors import InputError
from usvs_ext.core.files import PathLike, atomic_fill, check_fresh_folder, user_path
from usvs_ext.core.progress import OnStep, stay_quiet
from usvs_ext.data.dataset import Classes, open_dataset
from usvs_ext.data.formats.description import WHOLE, Description, Part, to_yaml
from usvs_ext.data.formats.labelme import LabelmeFile
from usvs_ext.data.labels import Labels
from usvs_ext.data.samples import Sample
from usvs_ext.media.masks import write_mask
from usvs_ext.media.pictures import PICTURE_SUFFIXES


def convert(
    data: PathLike,
    out: PathLike,
    classes: Classes = None,
    on_step: OnStep = stay_quiet,
) -> int:
    """Write ``out/images``, ``out/masks`` and ``out/dataset.yaml``. Returns the number of pairs."""
    out = user_path(out)
    check_fresh_folder(out)
    dataset = open_dataset(data, classes)
    if dataset.labels.of_objects:
        raise InputError(f"{data} marks only obstacles, so it has no masks: train on it as it is")
    total = len(dataset.require_whole(dataset.samples, lambda sample: None))
    parts, done = {}, 0
    with atomic_fill(out) as top:  # half of a set would open as a whole one
        for split, samples in dataset.splits.items():
            folder = top if split == WHOLE else top / split
            parts[split] = Part(folder / "images", folder / "masks")
            for sample in samples:
                _write(sample, dataset.labels, folder)
                done += 1
                on_step(done / total, f"{done}/{total} frames")
        description = Description(parts, "", Labels.in_order(dataset.labels.classes))
        (top / "dataset.yaml").write_text(to_yaml(description, top), "utf-8")
    return total


def _write(sample: Sample, labels: Labels, folder: Path) -> None:
    labelled = sample.read(labels)
    picture, mask = (folder / kind / f"{sample.name}.png" for kind in ("images", "masks"))
    for path in (picture, mask):
        path.parent.mkdir(parents=True, exist_ok=True)
    source = sample.picture or LabelmeFile.read(Path(sample.label)).picture_path()
    if source and Path(source).suffix.lower() in PICTURE_SUFFIXES:
        shutil.copyfile(source, picture.with_suffix(Path(source).suffix))
    else:
        Image.fromarray(labelled.picture).save(picture)
    write_mask(mask, labelled.mask, labels.classes, labelled.by_model)

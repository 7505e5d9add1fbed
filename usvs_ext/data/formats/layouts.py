"""Recognising how a folder of labelled pictures is laid out."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from usvs_ext.core.errors import InputError
from usvs_ext.core.files import list_files
from usvs_ext.core.model_info import MARITIME_CLASSES
from usvs_ext.data.formats.class_lists import labels_from, read_class_file
from usvs_ext.data.formats.description import WHOLE, Description, Part, read_description
from usvs_ext.data.formats.labelme import find_labelme_files
from usvs_ext.data.formats.object_files import read_objects
from usvs_ext.data.labels import Labels, named_classes
from usvs_ext.media.masks import MASK_SUFFIXES, mask_notes, open_mask
from usvs_ext.media.pictures import PICTURE_SUFFIXES

MASTR = Labels.in_order(MARITIME_CLASSES, ignore=(4, 255))
LARS = Labels.in_order(MARITIME_CLASSES)
MASSMIND = Labels.in_order(
    named_classes(["sky", "water", "bridge", "obstacle", "living obstacle", "background", "self"])
)
_VOC_NAMES = (
    "background aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse "
    "motorbike person pottedplant sheep sofa train tvmonitor"
)
VOC = Labels.in_order(named_classes(_VOC_NAMES.split()))

SPLIT_FOLDERS = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation"),
    "test": ("test",),
}
PICTURE_FOLDERS = ("images", "jpegimages", "mastr1325_images_512x384", "img", "imgs")
MASK_FOLDERS = (
    *("masks", "semantic_masks", "segmentationclass", "mastr1325_masks_512x384"),
    *("segmentation_masks", "labels", "annotations"),
)
CLASS_FILES = (
    *("class_dict.csv", "classes.csv", "_classes.csv"),
    *("class_names.txt", "classes.txt", "labels.txt", "labelmap.txt"),
)


def describe(data: Path) -> Description:
    """The description in a YAML file, or of a folder in a known layout."""
    if data.is_file():
        return read_description(data)
    if not data.is_dir():
        raise InputError(f"{data}: no such folder or YAML file")
    if own := _child(data, "dataset.yaml", "dataset.yml"):
        return read_description(own)
    if (of_objects := _object_parts(data)) is not None:
        return Description(of_objects)
    parts = dict(_splits(data)) or {WHOLE: _part(data) or Part(data, data)}
    if not parts.keys() & {"train", WHOLE} and (top := _part(data)):
        parts = _with_training(data, parts, top)
    first = next(iter(parts.values()))
    labels = _listed_labels(data) or (
        _listed_labels(data.resolve().parent) if first.labelme else None
    )
    labels = labels or (_listed_labels(first.masks) if first.masks == first.images else None)
    if not (first.images and first.masks):
        return Description(parts, "", labels)
    pictures, masks = (
        list_files(first.images, PICTURE_SUFFIXES),
        list_files(first.masks, MASK_SUFFIXES),
    )
    suffix = _mask_suffix(pictures, masks, apart=first.images != first.masks)
    if suffix is None:
        raise InputError(
            f"found no pictures with masks or Labelme files in {data}. Put them in images/ and "
            "masks/ under the same names (masks as PNG, not JPEG), give a YOLO, COCO, VOC or MOT "
            "export, or describe them in a YAML file"
        )
    return Description(parts, suffix, labels or _known_labels(data, first, masks, suffix))


def _object_parts(data: Path) -> dict[str, Part] | None:
    """A box tool's export, if the folder has neither masks nor Labelme files."""
    folders = {path.name.casefold() for path in data.glob("*")} | {
        p.name.casefold() for p in data.glob("*/*/")
    }
    if "segmentationclass" in folders or not list_files(data, {".txt", ".json", ".xml"}):
        return None
    splits = {
        split: folder
        for split, names in SPLIT_FOLDERS.items()
        if (
            folder := _child(data, *names, *(f"obj_{name}_data" for name in names))
            or _child(_child(data, "images"), *names)
        )
    }
    if any(_part(folder) for folder in (data, *splits.values())):
        return None
    parts = {
        split: Part(objects=folder) for split, folder in splits.items() if read_objects(folder)
    }
    for split in splits.keys() - parts.keys() - {"test"}:  # a test may have no labels
        if parts and list_files(splits[split], PICTURE_SUFFIXES):
            raise InputError(f"{splits[split]} has pictures, but no labels")
    if pictures := _child(data, "jpegimages"):
        lists = _child(_child(data, "imagesets"), "main")
        for split, names in SPLIT_FOLDERS.items():
            if listed := _child(lists, *(f"{name}.txt" for name in names)):
                parts[split] = Part(objects=pictures, list=listed)
    return parts or ({WHOLE: Part(objects=data)} if read_objects(data) else None)


def _with_training(data: Path, parts: dict[str, Part], top: Part) -> dict[str, Part]:
    """Labelled frames beside a val/ or test/ folder are the training frames."""
    if top.labelme:
        held = [part.labelme for part in parts.values() if part.labelme]
        if any(not any(map(path.is_relative_to, held)) for path in find_labelme_files(data)):
            raise InputError(f"{data} has Labelme files beside its splits: move them into train/")
        return parts
    inside = any(
        p.images and top.images and p.images.is_relative_to(top.images) for p in parts.values()
    )
    return parts if inside else {"train": top, **parts}


def _child(folder: Path | None, *names: str) -> Path | None:
    present = {p.name.casefold(): p for p in folder.iterdir()} if folder and folder.is_dir() else {}
    return next((present[name] for name in names if name in present), None)


def _part(folder: Path) -> Part | None:
    images, masks = _child(folder, *PICTURE_FOLDERS), _child(folder, *MASK_FOLDERS)
    if images and masks and list_files(masks, MASK_SUFFIXES):
        return Part(
            images, masks, None, _child(folder, "image_list.txt"), _child(folder, "panoptic_masks")
        )
    return Part(labelme=folder) if next(find_labelme_files(folder), None) else None


def _splits(data: Path) -> Iterator[tuple[str, Part]]:
    images, masks = _child(data, *PICTURE_FOLDERS), _child(data, *MASK_FOLDERS)
    lists = _child(_child(data, "imagesets"), "segmentation") or data
    for split, names in SPLIT_FOLDERS.items():
        folder = _child(data, *names)
        beside = _child(data, *(f"{name}_{kind}" for name in names for kind in ("labels", "masks")))
        if folder and beside:
            yield split, Part(folder, beside)
        elif folder and folder.is_dir():
            if part := _part(folder):
                yield split, part
            elif _child(folder, "_classes.csv"):  # Roboflow's, with masks beside their pictures
                yield split, Part(folder, folder)
            elif split != "test" and list_files(folder, PICTURE_SUFFIXES):  # a test may have none
                raise InputError(
                    f"{folder} has pictures, but no masks/ beside images/, nor Labelme files"
                )
        elif _child(images, *names) and _child(masks, *names):
            yield split, Part(_child(images, *names), _child(masks, *names))
        elif images and masks and (listed := _child(lists, *(f"{name}.txt" for name in names))):
            yield split, Part(images, masks, list=listed)


def _mask_suffix(pictures: list[Path], masks: list[Path], apart: bool) -> str | None:
    """What most masks add to their picture's name."""
    stems, votes = {picture.stem for picture in pictures}, Counter[str]()
    for stem in (mask.stem for mask in masks[:2000]):
        longest = len(stem) if apart else len(stem) - 1
        cut = next((i for i in range(longest, 0, -1) if stem[:i] in stems), None)
        if cut and not stem[cut:].isdigit():  # 10.png is no mask of 1.png
            votes[stem[cut:]] += 1
    return votes.most_common(1)[0][0] if votes else None


def _listed_labels(folder: Path | None) -> Labels | None:
    path = _child(folder, *CLASS_FILES)
    return labels_from(read_class_file(path)) if path else None


def _known_labels(data: Path, part: Part, masks: list[Path], suffix: str) -> Labels | None:
    """A published set is known by its names. Mask values are never used to guess it."""
    folder = part.masks.name.casefold() if part.masks else ""
    if classes := mask_notes(open_mask(masks[0]))[0]:
        return Labels.in_order(classes)
    if suffix == "m" and all(re.fullmatch(r"\d{4}m|old_\d+L?m", mask.stem) for mask in masks):
        return MASTR
    if all(re.match(r"[a-z]\d{10}_\d+", mask.stem) for mask in masks) and "color" not in suffix:
        return MASSMIND
    if folder == "semantic_masks" and part.list:
        return LARS
    return VOC if folder == "segmentationclass" and _child(data, "imagesets") else None

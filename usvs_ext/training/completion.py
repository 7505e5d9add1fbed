"""Labels that say less than the model knows, completed with the starting model's own view.

"Not water" is sky or obstacle, a box holds an obstacle somewhere, and a mask of water often leaves
out the buoys on it. Taught as they stand, these would undo what the model knew.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from usvs_ext.core.boxes import Boxes, clipped, window_of
from usvs_ext.core.model_info import UNKNOWN, ClassInfo
from usvs_ext.data.labels import named_classes
from usvs_ext.data.samples import Labelled
from usvs_ext.evaluation.obstacles import grow
from usvs_ext.media.masks import with_role
from usvs_ext.media.pictures import UInt8Array
from usvs_ext.training.holding import ANY_OBSTACLE

SMALL = 0.001
"""A piece that the model sees on labelled water is left in doubt under this share of a frame."""
CORE = 0.4
"""A box's obstacle is taken to reach this share of its sides each way from its middle."""
WIDEST_RIM = 8
"""In pixels, of the ignored band that some sets leave between their classes."""
RIM = 3
"""So many pixels round a box are in doubt. That parts a far buoy from the shore behind it, so that
the loss weighs it as a small obstacle."""


def classes_to_train(own: Sequence[ClassInfo], known: Sequence[ClassInfo]) -> tuple[ClassInfo, ...]:
    """A set's classes, and those of the model's whose role it lacks.

    If it tells nothing apart that the model doesn't, they are just the model's.
    """
    roles, known_roles = [c.role for c in own], {c.role for c in known}
    if (
        len(set(roles)) == len(roles)
        and set(roles) < known_roles
        and len(known) == len(known_roles)
    ):
        return tuple(known)
    kept = [c for c in known if c.role not in roles and c.name not in {k.name for k in own}]
    if not kept:
        return tuple(own)
    return named_classes([c.name for c in (*own, *kept)], {c.name: c.role for c in (*own, *kept)})


def complete(
    sample: Labelled,
    own: Sequence[ClassInfo],
    trained: Sequence[ClassInfo],
    seen: UInt8Array,
    known: Sequence[ClassInfo],
) -> UInt8Array:
    """The sample's mask in the ``trained`` classes. ``seen`` is the model's, in its ``known``."""
    mask, seen = (
        renamed(m, classes, trained) for m, classes in ((sample.mask, own), (seen, known))
    )
    seen = np.asarray(cv2.resize(seen, mask.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT))
    if sample.boxes is not None:
        return _from_boxes(mask, sample.boxes, seen, trained)
    lacked = [i for i, c in enumerate(trained) if c.role not in {k.role for k in own}]
    is_other = np.isin(seen, lacked) & (with_role(mask, trained, "obstacle") > 0)
    mask[is_other] = seen[is_other]
    _fill_unlabelled(mask, seen, trained)
    unlabelled = _small_pieces(with_role(seen, trained, "obstacle")) & with_role(
        mask, trained, "water"
    )
    mask[(grow(unlabelled, 2) & with_role(mask, trained, "water")) > 0] = UNKNOWN
    return mask


def renamed(
    mask: UInt8Array, classes: Sequence[ClassInfo], trained: Sequence[ClassInfo]
) -> UInt8Array:
    """Each class becomes its namesake, or else the first of its role."""
    table = np.full(256, UNKNOWN, np.uint8)
    for i, c in enumerate(classes):
        rank = [(k.role == c.role) * (1 + (k.name == c.name)) for k in trained]
        table[i] = rank.index(max(rank)) if max(rank) else UNKNOWN
    return np.asarray(cv2.LUT(mask, table), np.uint8)


def _fill_unlabelled(mask: UInt8Array, seen: UInt8Array, classes: Sequence[ClassInfo]) -> None:
    """Left with no label, a deck or a shore would drift towards water. Thin rims stay ignored."""
    square = np.ones((WIDEST_RIM + 1,) * 2, np.uint8)
    is_blank = cv2.morphologyEx((mask == UNKNOWN).view(np.uint8), cv2.MORPH_OPEN, square) > 0
    is_sky = is_blank & (with_role(seen, classes, "sky") > 0)
    is_obstacle = is_blank & (with_role(seen, classes, "obstacle") > 0)
    mask[is_sky] = seen[is_sky]
    has_kinds = sum(c.role == "obstacle" for c in classes) > 1
    mask[is_obstacle] = ANY_OBSTACLE if has_kinds else seen[is_obstacle]


def _small_pieces(region: UInt8Array) -> UInt8Array:
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(region)
    return region & (stats[:, cv2.CC_STAT_AREA] < SMALL * region.size)[np.asarray(pieces, np.int32)]


def _from_boxes(
    outlines: UInt8Array, boxes: Boxes, seen: UInt8Array, classes: Sequence[ClassInfo]
) -> UInt8Array:
    """Outside the boxes the model's view stands. Inside, all but its obstacles are in doubt."""
    mask, is_obstacle = seen.copy(), with_role(seen, classes, "obstacle") > 0
    obstacle = next(i for i, c in enumerate(classes) if c.role == "obstacle")
    for box in clipped(boxes + RIM * np.array([-1, -1, 1, 1]), mask.shape):
        mask[window_of(box)] = UNKNOWN
    for box in boxes:
        mask[window_of(box)] = np.where(is_obstacle[window_of(box)], seen[window_of(box)], UNKNOWN)
    for left, top, right, bottom in boxes.tolist():
        if (outlines[window_of((left, top, right, bottom))] == UNKNOWN).all():
            middle = round((left + right - 1) / 2), round(0.4 * top + 0.6 * bottom - 0.5)
            axes = round(CORE * (right - left)), round(CORE * (bottom - top))
            cv2.ellipse(mask, middle, axes, 0, 0, 360, (obstacle,), cv2.FILLED)
    return np.where(outlines != UNKNOWN, outlines, mask)

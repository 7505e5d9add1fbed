"""Bringing a model's classes and a set's to common ground."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from usvs_ext.core.errors import InputError
from usvs_ext.core.model_info import UNKNOWN, ClassInfo, Role
from usvs_ext.data.labels import named_classes
from usvs_ext.media.pictures import UInt8Array


@dataclass(frozen=True)
class Matching:
    """The classes that are scored, and a table of 256 ids into them for each side."""

    classes: tuple[ClassInfo, ...]
    of_truth: UInt8Array
    of_prediction: UInt8Array
    joined: dict[str, list[str]]
    """Each scored class that stands for several of one side's, with their names."""

    def truth(self, mask: UInt8Array) -> UInt8Array:
        """A mask of the set's, in the scored ids."""
        return np.asarray(cv2.LUT(mask, self.of_truth), np.uint8)

    def prediction(self, mask: UInt8Array) -> UInt8Array:
        """A mask of the model's, in the scored ids."""
        return np.asarray(cv2.LUT(mask, self.of_prediction), np.uint8)


def match_classes(truth: Sequence[ClassInfo], predicted: Sequence[ClassInfo]) -> Matching:
    """Match by name where the model knows all of a role's names, and else join that role's classes.

    Sky that only one side has counts as obstacle, as in a set of water and not water. The boat's
    own hull is ignored if the model doesn't know it.
    """
    predicted = _with_the_sets_roles(predicted, truth)
    shared = {c.role for c in truth} & {c.role for c in predicted}
    kept = [c for c in truth if c.role in shared or c.role != "own vessel"]

    def scored_role(c: ClassInfo) -> Role:
        return c.role if c.role in shared else "obstacle"

    def scored_name(c: ClassInfo) -> str:
        role = scored_role(c)
        in_set = {other.name for other in kept if scored_role(other) == role}
        in_model = {other.name for other in predicted if scored_role(other) == role}
        if len(in_set) == 1:
            return in_set.pop()
        return c.name if in_set and in_set <= in_model else role

    roles = {scored_name(c): scored_role(c) for c in (*kept, *predicted)}
    has_water = any(c.role == "water" for c in (*truth, *predicted))
    if len(roles) < 2 or (has_water and "water" not in shared):
        raise InputError(
            f"the model's classes, {_listed(predicted)}, can't be matched with the set's, "
            f"{_listed(truth)}"
        )
    ids = {name: index for index, name in enumerate(roles)}
    return Matching(
        named_classes(roles, roles),
        _table([ids[scored_name(c)] if c in kept else UNKNOWN for c in truth]),
        _table([ids[scored_name(c)] for c in predicted]),
        _joined(predicted, scored_name) | _joined(kept, scored_name),
    )


def _with_the_sets_roles(
    predicted: Sequence[ClassInfo], truth: Sequence[ClassInfo]
) -> Sequence[ClassInfo]:
    """If both sides have the same names, those settle it, whatever the roles."""
    roles = {c.name: c.role for c in truth}
    if roles.keys() != {c.name for c in predicted}:
        return predicted
    return [replace(c, role=roles[c.name]) for c in predicted]


def _listed(classes: Sequence[ClassInfo]) -> str:
    return ", ".join(f"{c.name} ({c.role})" for c in classes)


def _table(scored_ids: list[int]) -> UInt8Array:
    return np.array(scored_ids + [UNKNOWN] * (256 - len(scored_ids)), np.uint8)


def _joined(
    classes: Sequence[ClassInfo], scored_name: Callable[[ClassInfo], str]
) -> dict[str, list[str]]:
    members = dict[str, list[str]]()
    for c in classes:
        members.setdefault(scored_name(c), []).append(c.name)
    return {name: own for name, own in members.items() if len(own) > 1}

"""Bringing a model's classes and a set's to common ground."""

from collections.abc import Sequence
from dataclasses import dataclass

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
    shared = {c.role for c in truth} & {c.role for c in predicted}
    if {c.name for c in truth} <= {c.name for c in predicted} and len(truth) == len(predicted):
        roles = {c.name: c.role for c in truth}  # the same names settle it, whatever the roles
        predicted = [ClassInfo(c.name, c.color, roles[c.name]) for c in predicted]
        shared = set(roles.values())

    def role(c: ClassInfo) -> Role:
        return c.role if c.role in shared else "obstacle"

    kept = [c for c in truth if c.role in shared or c.role != "own vessel"]

    def scored_name(c: ClassInfo) -> str:
        own, theirs = ({k.name for k in side if role(k) == role(c)} for side in (kept, predicted))
        return next(iter(own)) if len(own) == 1 else c.name if own and own <= theirs else role(c)

    names = {scored_name(c): role(c) for c in (*kept, *predicted)}
    if len(names) < 2 or any(
        c.role == "water" and "water" not in shared for c in (*truth, *predicted)
    ):
        lists = (", ".join(f"{c.name} ({c.role})" for c in side) for side in (predicted, truth))
        raise InputError(
            "the model's classes, {}, can't be matched with the set's, {}".format(*lists)
        )

    def table(side: Sequence[ClassInfo], scored: Sequence[ClassInfo]) -> UInt8Array:
        ids = np.full(256, UNKNOWN, np.uint8)
        ids[: len(side)] = [
            list(names).index(scored_name(c)) if c in scored else UNKNOWN for c in side
        ]
        return ids

    members = [
        (name, [c.name for c in side if scored_name(c) == name])
        for side in (predicted, kept)
        for name in names
    ]
    joined = {name: own for name, own in members if len(own) > 1}
    tables = table(truth, kept), table(predicted, predicted)
    return Matching(named_classes(names, names), *tables, joined)

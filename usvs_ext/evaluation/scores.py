"""Every metric, pooled over a set."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from usvs_ext.core.model_info import UNKNOWN, ClassInfo
from usvs_ext.evaluation.boundaries import Boundaries, boundary_f
from usvs_ext.evaluation.confusion import Confusion
from usvs_ext.evaluation.obstacles import SmallObstacles
from usvs_ext.evaluation.percentages import percent, rounded
from usvs_ext.evaluation.protocols import lars
from usvs_ext.media.masks import with_role
from usvs_ext.media.pictures import UInt8Array

UNSAFE_SHARE = 0.05
"""A frame is unsafe if more of it than this is called water and is not."""


class Truth:
    """A true mask, and all that scoring needs of it, worked out once for any number of masks."""

    def __init__(
        self, mask: UInt8Array, classes: Sequence[ClassInfo], panoptic: UInt8Array | None = None
    ) -> None:
        self.mask, self.panoptic, self.boundaries = mask, panoptic, Boundaries(mask)
        self.ignored = (mask == UNKNOWN).view(np.uint8)
        self.water = with_role(mask, classes, "water")
        self.dry = 1 - (self.water | self.ignored)
        self.small = SmallObstacles(with_role(mask, classes, "obstacle"), self.water, self.ignored)


class Scores:
    """Counts that frames add to."""

    def __init__(self, classes: Sequence[ClassInfo]) -> None:
        self.classes = classes
        self.confusion = Confusion(len(classes))
        self.counts, self._lars = Counter[str](), Counter[str]()

    def add(self, truth: Truth, predicted: UInt8Array) -> tuple[int, float]:
        """Count a frame. Returns its small obstacles missed, and the share of it that is wrong."""
        self.confusion.add(truth.mask, predicted)
        right = (truth.mask == predicted).view(np.uint8)
        claimed = with_role(predicted, self.classes, "obstacle")
        counts = truth.small.count(claimed)
        self.counts.update(counts)
        self.counts.update(truth.boundaries.count(predicted))
        false_water = np.count_nonzero(with_role(predicted, self.classes, "water") & truth.dry)
        is_unsafe = false_water > UNSAFE_SHARE * right.size
        self.counts.update(false_water=int(false_water), pixels=right.size)
        self.counts.update(unsafe_frames=int(is_unsafe), frames=1)
        if truth.panoptic is not None:
            self._lars.update(lars.count(truth.panoptic, truth.water, claimed, right))
        wrong = 1 - int(np.count_nonzero(right | truth.ignored)) / right.size
        return counts["small"] - counts["found"], wrong

    def include(self, other: "Scores") -> None:
        """Add the counts of other frames."""
        self.confusion.counts += other.confusion.counts
        self.counts.update(other.counts)
        self._lars.update(other._lars)

    def to_dict(self) -> dict[str, Any]:
        """Percentages, with None for what can't be scored, such as a class that is absent."""
        confusion, counts = self.confusion, self.counts
        columns = {
            "iou": confusion.iou(),
            "precision": confusion.precision(),
            "recall": confusion.recall(),
            "f1": confusion.f1(),
        }
        found: dict[str, Any] = {
            "miou": rounded(confusion.miou()),
            "mpa": rounded(float(np.nanmean(confusion.recall()))),
            "boundary_f": rounded(boundary_f(counts)),
            "classes": {
                c.name: {key: rounded(values[i]) for key, values in columns.items()}
                for i, c in enumerate(self.classes)
            },
            "confusion": confusion.counts.tolist(),
        }
        if any(c.role == "water" for c in self.classes):
            found["small_obstacles"] = {"found": counts["found"], "total": counts["small"]}
            found["false_blobs"] = counts["false_blobs"]
            found["false_water"] = percent(counts["false_water"], counts["pixels"])
            found["unsafe_frames"] = percent(counts["unsafe_frames"], counts["frames"])
        if self._lars:
            found["lars"] = lars.summary(self._lars, confusion.miou())
        return found

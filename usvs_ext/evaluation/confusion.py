"""Pixel counts pooled over a data set, and the scores that follow from them."""

import numpy as np
from numpy.typing import NDArray

from usvs_ext.core.model_info import UNKNOWN
from usvs_ext.media.pictures import UInt8Array


class Confusion:
    """Counts by true class (rows) and predicted class (columns, the last one for unknown)."""

    def __init__(self, num_classes: int) -> None:
        self.counts = np.zeros((num_classes, num_classes + 1), np.int64)

    def add(self, truth: UInt8Array, predicted: UInt8Array) -> None:
        """Count one frame. Pixels whose truth is ``UNKNOWN`` are left out."""
        # Masks are long runs, so counting those is several times as fast as counting pixels.
        truth, predicted = truth.ravel(), predicted.ravel()
        changes = (truth[1:] != truth[:-1]) | (predicted[1:] != predicted[:-1])
        ends = np.append(np.flatnonzero(changes), truth.size - 1)
        counted = truth[ends] != UNKNOWN
        lengths, ends = np.diff(ends, prepend=-1)[counted], ends[counted]
        np.add.at(
            self.counts, (truth[ends], np.minimum(predicted[ends], len(self.counts))), lengths
        )

    def iou(self) -> NDArray[np.float64]:
        """Each class's intersection over union."""
        return self._hits_among(self._true() + self._predicted() - self.counts.diagonal())

    def precision(self) -> NDArray[np.float64]:
        """How much of what was given each class is that class."""
        return self._hits_among(self._predicted())

    def recall(self) -> NDArray[np.float64]:
        """How much of each class was given that class."""
        return self._hits_among(self._true())

    def f1(self) -> NDArray[np.float64]:
        """The harmonic mean of precision and recall."""
        return 2 * self._hits_among(self._true() + self._predicted())

    def miou(self) -> float:
        """The mean IoU of the classes that are present."""
        return float(np.nanmean(self.iou()))

    def _true(self) -> NDArray[np.int64]:
        return self.counts.sum(1)

    def _predicted(self) -> NDArray[np.int64]:
        return self.counts.sum(0)[:-1]

    def _hits_among(self, totals: NDArray[np.int64]) -> NDArray[np.float64]:
        """In percent, and NaN for a class that is absent from the truth."""
        return np.where(
            self._true() > 0, 100 * self.counts.diagonal() / np.maximum(totals, 1), np.nan
        )

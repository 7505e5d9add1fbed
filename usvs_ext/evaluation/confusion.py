"""Pixel counts pooled over a data set, and the IoU that follows from them."""

import numpy as np
from numpy.typing import NDArray

from usvs_ext.media.pictures import Pixels
from usvs_ext.model_info import UNKNOWN


class Confusion:
    """Counts by true class (rows) and predicted class (columns, the last one for unknown)."""

    def __init__(self, num_classes: int) -> None:
        self.counts = np.zeros((num_classes, num_classes + 1), np.int64)

    def add(self, truth: Pixels, predicted: Pixels) -> None:
        """Count one frame. Pixels whose truth is ``UNKNOWN`` are left out."""
        rows, columns = self.counts.shape
        counted = truth != UNKNOWN
        cells = truth[counted].astype(np.intp) * columns + np.minimum(predicted[counted], rows)
        self.counts += np.bincount(cells, minlength=self.counts.size).reshape(rows, columns)

    def iou(self) -> NDArray[np.float64]:
        """Each class's intersection over union in percent, NaN for one absent from the truth."""
        hits, true = self.counts.diagonal(), self.counts.sum(1)
        union = true + self.counts.sum(0)[:-1] - hits
        return np.where(true > 0, 100 * hits / np.maximum(union, 1), np.nan)

    def miou(self) -> float:
        """The mean IoU of the classes that are present."""
        return float(np.nanmean(self.iou()))

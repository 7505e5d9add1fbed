"""Whether two frames show the same thing. Needs no torch."""

import math
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from usvs_ext.media.pictures import UInt8Array

WINDOW = (7, 7)
SPOT_REACH, SPOT_CONTRAST = 9, 30
MID_GREY = 128
C1, C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2 * (1 - 1 / math.prod(WINDOW))
"""SSIM's two constants. The second has the factor that makes a variance a sample's."""


def ssim(a: UInt8Array, b: UInt8Array) -> float:
    """The structural similarity of two grey pictures, as scikit-image gives it by default."""
    if min(a.shape) < WINDOW[0]:
        return float(np.array_equal(a, b))

    def mean(values: NDArray[Any]) -> NDArray[Any]:
        return cv2.blur(values, WINDOW)[3:-3, 3:-3]

    x, y = (np.subtract(picture, MID_GREY, dtype=np.float32) for picture in (a, b))  # for precision
    mean_x, mean_y = mean(x), mean(y)
    variances = mean(x * x + y * y) - mean_x * mean_x - mean_y * mean_y
    covariance = mean(x * y) - mean_x * mean_y
    mean_x, mean_y = mean_x + MID_GREY, mean_y + MID_GREY
    luminance = (2 * mean_x * mean_y + C1) / (mean_x * mean_x + mean_y * mean_y + C1)
    score = cv2.mean(luminance * (2 * covariance + C2) / (variances + C2))[0]
    return min(1, score)  # rounding can take equal pictures past it


def outline_of(grey: UInt8Array) -> NDArray[np.float32]:
    """A few values by which to look up the most alike of many pictures."""
    return cv2.resize(grey, (16, 12), interpolation=cv2.INTER_AREA).ravel().astype(np.float32)


class SmallFrame:
    """A frame at the small size at which frames are compared."""

    def __init__(self, rgb: UInt8Array) -> None:
        self.rgb = rgb
        grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
        half = [max(1, side // 2) for side in grey.shape[::-1]]
        self.grey = np.asarray(cv2.resize(grey, half, interpolation=cv2.INTER_AREA), np.uint8)

    @cached_property
    def outline(self) -> NDArray[np.float32]:
        return outline_of(self.grey)

    @cached_property
    def sharpness(self) -> float:
        """The spread of the Laplacian, which falls with blur."""
        return float(cv2.meanStdDev(cv2.Laplacian(self.grey, cv2.CV_16S))[1].item())

    @cached_property
    def _expected_colors(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """The range near each pixel, widened where ripples or leaves make the colours restless."""
        reach = np.ones((SPOT_REACH, SPOT_REACH), np.uint8)
        low, high = cv2.erode(self.rgb, reach), cv2.dilate(self.rgb, reach)
        slack = cv2.addWeighted(high, 0.5, low, -0.5, SPOT_CONTRAST)
        return cv2.subtract(low, slack), cv2.add(high, slack)

    def lacks_a_spot_of(self, other: "SmallFrame") -> bool:
        """Whether ``other`` has a colour that this view has nowhere near that place.

        SSIM is a mean over the frame, so a new buoy on open water hardly moves it.
        """
        low, high = self._expected_colors
        return bool((other.rgb < low).any() or (other.rgb > high).any())


def most_alike(outline: NDArray[np.float32], outlines: NDArray[np.float32]) -> int:
    """The row of ``outlines`` that is nearest."""
    return int(np.square(outlines - outline).sum(1).argmin())

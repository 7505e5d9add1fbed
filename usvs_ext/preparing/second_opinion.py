"""A model's mask, corrected by its teacher."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

from usvs_ext.core.boxes import pieces_of
from usvs_ext.core.model_info import MARITIME_CLASSES, UNKNOWN, ModelInfo
from usvs_ext.inference import stages
from usvs_ext.inference.result import Result
from usvs_ext.media.masks import with_role
from usvs_ext.media.pictures import UInt8Array

Opinion = Callable[[UInt8Array], NDArray[np.float32]]
"""From a picture to the (3, h, w) probabilities of ``MARITIME_CLASSES``, at any size."""
SMALL = 0.002
"""The share of a frame under which a piece may be too small for the teacher to see."""
LEAST_PROBABILITY = 1e-30


def with_second_opinion(result: Result, info: ModelInfo, opinion: Opinion) -> UInt8Array:
    """Each role gets the mean of both probabilities, and the model shares it among its classes.

    The model's small obstacles stay, as a false one is easier to rub out than a lost one to notice.
    """
    assert result.chances is not None
    own, size = result.chances.clip(LEAST_PROBABILITY), result.chances.shape[:0:-1]
    theirs = [cv2.resize(plane, size) for plane in opinion(result.image)]
    shared_roles = {c.role for c in info.classes} & {"water", "sky"}
    roles = np.array([c.role if c.role in shared_roles else "obstacle" for c in info.classes])
    mean = own / 2
    for c, plane in zip(MARITIME_CLASSES, theirs, strict=True):
        members = roles == (c.role if c.role in shared_roles else "obstacle")
        mean[members] += own[members] / own[members].sum(0) * plane / 2
    mask = stages.decide(np.log(mean), result.image, None, info)

    pieces, _, sizes = pieces_of(with_role(result.mask, info.classes, "obstacle") > 0)
    is_small = np.array([False, *(sizes < SMALL * mask.size)])[pieces]
    return np.where(is_small | (result.mask == UNKNOWN), result.mask, mask)

"""A mask as a few shapes that a person can edit in Labelme."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

from usvs_ext.core.model_info import UNKNOWN, ClassInfo
from usvs_ext.data.formats.class_lists import IGNORE_LABEL
from usvs_ext.data.formats.labelme import Shape, draw_shape
from usvs_ext.media.pictures import UInt8Array

TOLERANCE = 1 / 500
"""How far an outline may stray, as a share of the frame's diagonal."""
SPECK_SHARE = 2e-4
"""A region smaller than this is left out, unless it is an obstacle or unknown."""


def mask_to_shapes(mask: UInt8Array, classes: Sequence[ClassInfo]) -> list[Shape]:
    """Shapes that give the mask back when drawn in order.

    The first fills the frame, so that no sliver is left unlabelled. Labelme's polygons have no
    holes, so the others come largest first, and what is inside a region is drawn over it.
    """
    names = dict(enumerate(c.name for c in classes)) | {UNKNOWN: IGNORE_LABEL}
    may_be_left_out = {i for i, c in enumerate(classes) if c.role != "obstacle"}
    regions = []
    for index in names:
        outlines, links = cv2.findContours(
            (mask == index).view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE
        )
        regions += [(o, index) for i, o in enumerate(outlines) if links[0, i, 3] < 0]
    regions.sort(key=lambda region: -cv2.contourArea(region[0]))

    height, width = mask.shape
    base = regions[0][1]
    shapes = [_shape(names[base], "rectangle", [[0, 0], [width, height]])]
    canvas = Image.new("L", (width, height), base)
    for outline, index in regions[1:]:
        left, top, w, h = cv2.boundingRect(outline)
        inside = cv2.drawContours(
            np.zeros((h, w), np.uint8), [outline], 0, (1,), -1, offset=(-left, -top)
        )
        own = inside.astype(bool) & (mask[top : top + h, left : left + w] == index)
        speck = own.sum() < SPECK_SHARE * mask.size and index in may_be_left_out
        if (
            speck
            or (np.asarray(canvas.crop((left, top, left + w, top + h)))[own] == index).mean() > 0.5
        ):
            continue
        thickness = own.sum() / max(1, cv2.arcLength(outline, True))
        points = cv2.approxPolyDP(
            outline, min(TOLERANCE * math.hypot(width, height), thickness / 2), True
        )
        if len(points) >= 3:
            shapes.append(_shape(names[index], "polygon", points[:, 0].tolist()))
        else:  # a dot or a line, which is no polygon to Labelme
            (x0, y0), (x1, y1) = points[0, 0].tolist(), points[-1, 0].tolist()
            corners = [[x0, y0], [x0 + 0.4, y0], [x1 + 0.4, y1 + 0.4], [x1, y1 + 0.4]]
            shapes.append(_shape(names[index], "polygon", corners))
        draw_shape(canvas, shapes[-1], index)
    return shapes


def _shape(label: str, kind: str, points: list[list[float]]) -> Shape:
    return {"label": label, "points": points, "group_id": None, "shape_type": kind, "flags": {}}

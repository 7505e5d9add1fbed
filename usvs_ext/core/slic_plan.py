"""From SLIC's user-facing arguments to the integers that its kernels take. Needs no torch."""

import math
import operator
from typing import NamedTuple

from usvs_ext.core.errors import InputError

MAX_PIXELS = 100_000_000
MAX_SIDE = 65_535
MAX_SEGMENTS = 1 << 22
MAX_COMPACTNESS = 400.0
"""Higher values act as this one, at which superpixels are already all but rectangles."""
MIN_SIZE_FACTOR = 1 / 6


class SlicPlan(NamedTuple):
    """The fields of ``SlicSettings`` in csrc/slic/slic.h."""

    rows: int
    columns: int
    scale: int
    rounds: int
    min_size: int
    first_label: int


def plan_slic(
    height: int,
    width: int,
    n_segments: int,
    compactness: float,
    max_num_iter: int,
    min_size_factor: float | None = MIN_SIZE_FACTOR,
    start_label: int = 0,
) -> SlicPlan:
    """Check the arguments and lay out the grid. ``min_size_factor=None`` skips connectivity."""
    pixels = height * width
    if not (0 < pixels <= MAX_PIXELS and max(height, width) <= MAX_SIDE):
        raise InputError(
            f"a picture must have 1 to {MAX_PIXELS} pixels and at most {MAX_SIDE} on a side, "
            f"got {width}x{height}"
        )
    segments = min(operator.index(n_segments), pixels)
    if not 1 <= segments <= MAX_SEGMENTS:
        raise InputError(f"n_segments must be from 1 to {MAX_SEGMENTS}, got {n_segments}")
    if not compactness > 0:
        raise InputError(f"compactness must be above 0, got {compactness}")
    if not 1 <= operator.index(max_num_iter) <= 1000:
        raise InputError(f"max_num_iter must be from 1 to 1000, got {max_num_iter}")
    if min_size_factor is not None and not 0 <= min_size_factor < math.inf:
        raise InputError(f"min_size_factor must be 0 or more, got {min_size_factor}")

    short, long = sorted((height, width))
    across = min(max(round(math.sqrt(segments * short / long)), 1), short)
    along = min(max(round(segments / across), 1), long)
    rows, columns = (across, along) if height <= width else (along, across)
    step = max(math.ceil(height / rows), math.ceil(width / columns))
    scale = max(1, round(min(compactness, MAX_COMPACTNESS) * 16 * 65536 / step))
    min_size = 0
    if min_size_factor is not None:
        min_size = min(max(1, round(min_size_factor * pixels / (rows * columns))), pixels)
    return SlicPlan(rows, columns, scale, max_num_iter, min_size, start_label)


def most_superpixels(height: int, width: int, n_segments: int) -> int:
    """A number above every label that ``ops.slic`` can give, known without reading the labels."""
    return height * width // plan_slic(height, width, n_segments, 1, 1).min_size + 1

"""Numbers as a report holds them."""

import math


def rounded(value: float) -> float | None:
    """None for what can't be scored."""
    return None if math.isnan(value) else round(float(value), 4)


def percent(part: float, whole: float) -> float | None:
    return rounded(100 * part / whole) if whole else None


def mean(total: float, count: float) -> float | None:
    return rounded(total / count) if count else None

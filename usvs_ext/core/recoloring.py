"""The settings that recolouring allows."""

from collections.abc import Sequence

from usvs_ext.core.errors import InputError

MODES = ("off", "safe", "majority")
MAX_CLASSES = 255
MAX_STRENGTH = 64


def check_recoloring(
    classes: int, mode: str, strength: Sequence[float], protect: Sequence[int] = ()
) -> None:
    """Refuse settings that don't suit this number of classes."""
    if mode not in MODES:
        raise InputError(f"recolouring must be one of {', '.join(MODES)}, got {mode!r}")
    if len(strength) not in (1, classes) or not all(0 <= s <= MAX_STRENGTH for s in strength):
        raise InputError(f"strength must be 1 or {classes} numbers from 0 to {MAX_STRENGTH}")
    if not all(0 <= k < classes for k in protect):
        raise InputError(f"protect must hold class ids below {classes}, got {protect}")

"""From recolouring's user-facing arguments to what its kernels take. Needs no torch."""

from collections.abc import Sequence

from usvs_ext import native
from usvs_ext.errors import InputError

MODES = ("off", "safe", "majority")
MAX_CLASSES = 255
MAX_STRENGTH = 64
LOGIT_UNIT = 256 * 128 * 128
"""Logits are kept in 256ths, and each axis's resizing weights in 128ths."""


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


def plan_recoloring(
    classes: int,
    mode: str = "off",
    strength: Sequence[float] = (0,),
    protect: Sequence[int] = (),
    superpixels: int = 0,
    step: int = 1,
    bias: Sequence[float] = (),
) -> "native._C.RecolorSettings":
    """The ``RecolorSettings`` of csrc/recolor/recolor.h."""
    fixed = [round(s * LOGIT_UNIT) for s in strength] * (classes // len(strength))
    return native._C.RecolorSettings(MODES.index(mode), superpixels, step, bias, fixed, protect)

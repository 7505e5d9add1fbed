"""From recolouring's user-facing arguments to what its kernels take. Needs no torch."""

from collections.abc import Sequence

from usvs_ext import native
from usvs_ext.core.recoloring import MODES

LOGIT_UNIT = 256 * 128 * 128
"""Logits are kept in 256ths, and each axis's resizing weights in 128ths."""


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

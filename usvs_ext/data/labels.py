"""What the values and colours in a set's masks mean."""

import colorsys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from usvs_ext.core.errors import InputError
from usvs_ext.core.model_info import MARITIME_CLASSES, UNKNOWN, ClassInfo, Role
from usvs_ext.media.pictures import UInt8Array

Color = tuple[int, int, int]
Value = int | Color

ROLES_BY_NAME: dict[str, Role] = {
    **dict.fromkeys(("water", "waters", "sea", "ocean", "lake", "river", "canal"), "water"),
    **dict.fromkeys(("sky", "cloud", "clouds"), "sky"),
    **dict.fromkeys(("self", "ego", "own vessel", "own boat", "own hull"), "own vessel"),
}
"""Any other name is taken for an obstacle, which is the safe mistake."""
MOST_BLENDED = 0.2
_STRANGE = 1 << 8


def plain_name(name: str) -> str:
    """A class name in the one form in which names are compared."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def role_of(name: str) -> Role:
    """The role that a name suggests."""
    return ROLES_BY_NAME.get(plain_name(name).replace("_", " ").replace("-", " "), "obstacle")


def named_classes(
    names: Iterable[str], roles: Mapping[str, Role] | None = None
) -> tuple[ClassInfo, ...]:
    """Classes with a role and a colour each. The first of a role gets that role's usual colour."""
    usual, classes = {c.role: c.color for c in MARITIME_CLASSES}, []
    for i, name in enumerate(names):
        role = (roles or {}).get(name) or role_of(name)
        red, green, blue = (
            round(255 * v) for v in colorsys.hsv_to_rgb(i * 0.382 % 1, 0.8, 1 - i % 3 / 5)
        )
        classes.append(ClassInfo(plain_name(name), usual.pop(role, (red, green, blue)), role))
    found = [c.name for c in classes]
    if not 2 <= len(found) <= 255 or not all(found) or len(set(found)) < len(found):
        raise InputError(f"there must be 2 to 255 classes with different names, got {found}")
    return tuple(classes)


@dataclass(frozen=True)
class Labels:
    """The classes, and which of them (or ``UNKNOWN``, to ignore) each id or colour stands for."""

    classes: tuple[ClassInfo, ...]
    meanings: dict[Value, int] = field(default_factory=dict)
    doubts_255: bool = False
    """Whether 255 is ignored only by default in a set of two classes, where it may mean class 1."""
    of_objects: bool = False
    """Whether the set marks only obstacles, by boxes or outlines, and says nothing of the rest."""

    @classmethod
    def in_order(
        cls, classes: Sequence[ClassInfo], ignore: Iterable[Value] = (UNKNOWN,)
    ) -> "Labels":
        """Masks whose values count through the classes from 0."""
        return cls(
            tuple(classes), dict.fromkeys(ignore, UNKNOWN) | {i: i for i in range(len(classes))}
        )

    def decode(self, mask: Image.Image) -> tuple[UInt8Array, int]:
        """Each pixel's class, and how many pixels were ignored as blends of two colours."""
        colors = {v: k for v, k in self.meanings.items() if isinstance(v, tuple)}
        ids = {v: k for v, k in self.meanings.items() if isinstance(v, int)}
        has_ids = any(k != UNKNOWN for k in ids.values())
        has_colors = any(k != UNKNOWN for k in colors.values())
        coloured = is_coloured(mask)
        if has_colors and (coloured or not has_ids or _palette_is_in(mask, colors)):
            return _by_color(np.asarray(mask.convert("RGB")), colors)
        if coloured:
            raise InputError("it is a colour mask, but the classes have no colours")
        values = mask_values(mask)
        table = np.full(max(256, int(values.max()) + 1), _STRANGE, np.uint16)
        for value, index in ids.items():
            table[value : value + 1] = index
        found = cv2.LUT(values, table) if values.dtype == np.uint8 else table[values]
        if found.max() == _STRANGE:
            strange = np.unique(values[found == _STRANGE]).tolist()
            raise InputError(f"values {strange[:10]} are neither classes nor ignored")
        if self.doubts_255 and (values == 255).mean() > max(0.05, (values == 1).mean()):
            raise InputError(
                "much of it is 255, while other pixels of the set are 1. In a YAML file, give the "
                "class `id: [1, 255]`, or set `ignore: 255`"
            )
        return found.astype(np.uint8), 0


def is_coloured(mask: Image.Image) -> bool:
    """Whether a mask holds colours, and not ids in a palette or in equal channels."""
    return mask.mode in ("RGB", "RGBA") and bool(np.diff(np.asarray(mask)[..., :3]).any())


def _palette_is_in(mask: Image.Image, colors: Mapping[Color, int]) -> bool:
    used = mask.convert("RGB").getcolors() if mask.mode == "P" else None
    return bool(used) and all(color in colors for _, color in used or ())


def mask_values(mask: Image.Image) -> NDArray[np.uint8 | np.uint16]:
    """The ids in a mask that is not coloured."""
    values = np.asarray(mask.convert("L") if mask.mode == "1" else mask)
    if mask.mode in ("RGBA", "LA") and np.ptp(values[..., -1]) and not np.ptp(values[..., 0]):
        raise InputError("its shapes are in its transparency: save it as a grey or palette picture")
    values = values[..., 0] if values.ndim == 3 else values
    if values.dtype != np.uint8 and not np.array_equal(values, values.astype(np.uint16)):
        raise InputError("a mask must hold whole numbers from 0 to 65535")
    return values if values.dtype == np.uint8 else values.astype(np.uint16)


def region_colors(rgb: UInt8Array, among: NDArray[np.bool_] | None = None) -> list[Color]:
    """The colours that fill a 3×3 somewhere, which a blended edge does not."""
    square = np.ones((3, 3), np.uint8)
    flat = (cv2.erode(rgb, square) == cv2.dilate(rgb, square)).all(2)
    packed = np.unique(_pack(rgb)[flat if among is None else flat & among]).tolist()
    return [(value >> 16, value >> 8 & 255, value & 255) for value in packed]


def _pack(rgb: NDArray[np.integer]) -> NDArray[np.int32]:
    wide = rgb.astype(np.int32)
    return wide[..., 0] << 16 | wide[..., 1] << 8 | wide[..., 2]


def _by_color(rgb: UInt8Array, colors: dict[Color, int]) -> tuple[UInt8Array, int]:
    known = sorted(colors)
    keys, packed = _pack(np.array(known)), _pack(rgb)
    places = np.searchsorted(keys, packed).clip(max=len(keys) - 1)
    ids, strange = np.array([colors[c] for c in known], np.uint8)[places], keys[places] != packed
    if strange.any() and (regions := region_colors(rgb, strange)):
        hint = "" if np.diff(rgb).any() else ", and the classes have no ids for a grey mask"
        raise InputError(f"the colour {list(regions[0])} fills a region but is not a class{hint}")
    if strange.mean() > MOST_BLENDED:
        raise InputError(f"{strange.mean():.0%} of it is in colours that are not classes")
    ids[strange] = UNKNOWN
    return ids, int(strange.sum())

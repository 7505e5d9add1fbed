"""The compiled kernels, and the choice among their instruction sets. Needs no torch."""

import importlib
import os
from types import ModuleType
from typing import Any

from numpy.typing import NDArray

from usvs_ext.errors import InputError

try:
    _C = importlib.import_module("usvs_ext._C")
except ModuleNotFoundError as error:
    raise ImportError(
        f"usvs_ext was imported from {__file__.removesuffix('native.py')}, which has no compiled "
        "kernels. Start Python outside the source folder, or install with `pip install -e .`"
    ) from error

DTYPES = ("float32", "float64", "float16", "bfloat16", "uint8", "int32")
_LEVELS = {"baseline": 0, "neon": 0, "avx2": 1, "avx512": 2}

View = tuple[int, int, tuple[int, ...], tuple[int, ...]]
"""A tensor as kernels take it: address, index in ``DTYPES``, shape, and strides in elements."""


def _choose_instruction_set() -> str:
    ceiling = os.environ.get("USVS_CPU_ISA") or "avx512"
    if ceiling not in _LEVELS:
        raise InputError(f"USVS_CPU_ISA is {ceiling!r}: choose from {', '.join(_LEVELS)}")
    return [name for name in _C.instruction_sets if _LEVELS[name] <= _LEVELS[ceiling]][-1]


instruction_set = _choose_instruction_set()
cpu: ModuleType = getattr(_C, instruction_set)


def array_view(array: NDArray[Any]) -> View:
    """The view of a NumPy array, which the caller must keep alive."""
    strides = tuple(stride // array.itemsize for stride in array.strides)
    return array.ctypes.data, DTYPES.index(array.dtype.name), array.shape, strides

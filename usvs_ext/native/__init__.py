"""The compiled kernels, and the choice among their instruction sets. Needs no torch."""

import ctypes
import os
import re
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from usvs_ext.core.errors import InputError

try:
    import usvs_ext._C as _C
except ModuleNotFoundError as error:
    raise ImportError(
        f"usvs_ext was imported from {Path(__file__).parents[1]}, which has no compiled "
        "kernels. Start Python outside the source folder, or install with `pip install -e .`"
    ) from error

_LIBRARY = ctypes.CDLL(_C.__file__)
DTYPES = ("float32", "float64", "float16", "bfloat16", "uint8", "int32")
_LEVELS = {"baseline": 0, "neon": 0, "avx2": 1, "avx512": 2}

Strided = tuple[int, int, tuple[int, ...], tuple[int, ...]]
"""A tensor as kernels take it: address, index in ``DTYPES``, shape, and strides in elements."""


def _choose_instruction_set() -> str:
    ceiling = os.environ.get("USVS_CPU_ISA") or "avx512"
    if ceiling not in _LEVELS:
        raise InputError(f"USVS_CPU_ISA is {ceiling!r}: choose from {', '.join(_LEVELS)}")
    return [name for name in _C.instruction_sets if _LEVELS[name] <= _LEVELS[ceiling]][-1]


instruction_set = _choose_instruction_set()
cpu: ModuleType = getattr(_C, instruction_set)


def check_device_name(device: object) -> str:
    """The name of a device that the kernels are written for, or ``"auto"``."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d{1,2})?", name := str(device)):
        raise InputError(f"device must be auto, cpu, cuda or cuda:N, got {name!r}")
    return name


def thread_count() -> int:
    """OpenMP's, which follows ``OMP_NUM_THREADS``, the process's affinity and torch's setting."""
    return _C.Context(0).threads


def rest() -> None:
    """End this thread's OpenMP workers, which would spin for milliseconds in an engine's way.

    They come back with the next kernel.
    """
    if pause := getattr(_LIBRARY, "omp_pause_resource_all", None):  # OpenMP 5
        pause(1)


def run(kernel: str, *arguments: Any, threads: int = 0) -> None:
    """Run a CPU kernel on NumPy arrays, by default on all threads."""
    described = [_strided(a) if isinstance(a, np.ndarray) else a for a in arguments]
    getattr(cpu, kernel)(_C.Context(threads), *described)


def _strided(array: NDArray[Any]) -> Strided:
    strides = tuple(stride // array.itemsize for stride in array.strides)
    return array.ctypes.data, DTYPES.index(array.dtype.name), array.shape, strides

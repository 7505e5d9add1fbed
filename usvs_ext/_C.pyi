"""The compiled kernels: see csrc/bindings.cpp. Call them through ``native`` or ``ops``."""

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import overload

instruction_sets: list[str]
"""Those that this processor can run, lowest first. Each is a submodule of kernels."""
cuda_architectures: str
"""Empty in a build for the CPU alone, which has no ``cuda`` submodule."""
cuda: ModuleType
large_bytes: int
rebuild_advice: str

class Context:
    @overload
    def __init__(self, threads: int, /) -> None: ...
    @overload
    def __init__(self, device: int, stream: int, allocate: Callable[[int], int], /) -> None: ...
    @property
    def threads(self) -> int: ...

class SlicSettings:
    def __init__(
        self, rows: int, columns: int, scale: int, rounds: int, min_size: int, first_label: int, /
    ) -> None: ...

class RecolorSettings:
    def __init__(
        self,
        mode: int,
        superpixels: int,
        step: int,
        bias: Sequence[float],
        strength: Sequence[int],
        protect: Sequence[int],
        /,
    ) -> None: ...

class LayerSettings:
    def __init__(
        self, stride: int, dilation: int, low: float, high: float, sigmoid: bool, groups: int, /
    ) -> None: ...

class NormSettings:
    def __init__(self, eps: float, low: float, high: float, /) -> None: ...

def prefer_huge_pages(address: int, size: int, /) -> None: ...

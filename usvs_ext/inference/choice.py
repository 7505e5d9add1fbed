"""Which file runs on which engine and device, given what the caller has left open."""

import platform
from pathlib import Path
from typing import NamedTuple

from usvs_ext import native
from usvs_ext.core.errors import InputError
from usvs_ext.core.files import PathLike
from usvs_ext.core.model_info import (
    BUNDLED_INT8,
    BUNDLED_MODEL,
    BUNDLED_ONNX,
    BUNDLED_SIZE,
    find_model,
)
from usvs_ext.engines.onnx_runtime import gpu_providers
from usvs_ext.engines.table import ENGINES, is_installed, is_onnx, why_not

DRIVERS = ("/dev/nvidiactl", "/dev/nvhost-gpu", "/dev/nvgpu", "/dev/dxg")
"""One of these is there on a PC, a Jetson or WSL with a GPU. Asking torch would take seconds."""


class Choice(NamedTuple):
    """A file, its engine, and ``"cpu"`` or a GPU that has yet to prove itself."""

    path: Path
    engine: str
    device: str


def choose(
    model: PathLike | None,
    engine: str,
    device: str,
    size: tuple[int, int] | None,
    brief: bool = False,
) -> list[Choice]:
    """The ways that honour the settings, with the likely fastest first. There is at least one."""
    if engine not in ("auto", *ENGINES):
        raise InputError(f"engine must be one of auto, {', '.join(ENGINES)}, got {engine!r}")
    native.check_device_name(device)
    if (
        device.startswith("cuda")
        and engine == "auto"
        and not (is_installed("torch") or _has_gpu_provider())
    ):
        raise InputError(
            f'can\'t use {device}: a GPU needs torch, from `pip install ".[torch]"` with nvcc on '
            "PATH, or onnxruntime-gpu in place of onnxruntime"
        )
    path, choices, problem = find_model(model), [], None
    for name in _engines_for(path, device, size, brief) if engine == "auto" else [engine]:
        on_gpu = name == "onnxruntime" and _onnx_on_gpu(device, brief)
        file = _bundled_file(name, on_gpu) if path == BUNDLED_MODEL else path
        if not (problem := why_not(name, file, device)):
            choices.append(Choice(file, name, _device_of(name, device, on_gpu)))
    if not choices:
        raise InputError(problem)
    return choices


def _engines_for(path: Path, device: str, size: tuple[int, int] | None, brief: bool) -> list[str]:
    if not is_onnx(path) and (path != BUNDLED_MODEL or _needs_torch(device, size, brief)):
        return ["torch"]
    if _onnx_on_gpu(device, brief):
        return ["onnxruntime"]
    prefers_openvino = platform.machine() == "x86_64" and is_installed("openvino")
    return ["native", "openvino" if prefers_openvino else "onnxruntime"]


def _bundled_file(engine: str, on_gpu: bool) -> Path:
    if engine == "torch":
        return BUNDLED_MODEL
    return BUNDLED_ONNX if engine == "native" or on_gpu else BUNDLED_INT8


def _device_of(engine: str, device: str, on_gpu: bool) -> str:
    if engine == "torch":
        from usvs_ext.devices import pick_device

        return str(pick_device(device))
    if device != "auto":
        return device
    return "cuda" if on_gpu else "cpu"


def _needs_torch(device: str, size: tuple[int, int] | None, brief: bool) -> bool:
    """Whether the bundled model does, for another size or for our CUDA kernels."""
    if size not in (None, BUNDLED_SIZE):
        return True
    if device == "cpu" or not is_installed("torch"):
        return False
    if device == "auto" and (brief or not (native._C.cuda_architectures and _has_gpu_driver())):
        return False
    from usvs_ext.devices import pick_device, why_no_cuda

    if not _has_gpu_provider():  # which leaves torch to say why a GPU can't be used
        return pick_device(device).type == "cuda"
    return why_no_cuda("cuda" if device == "auto" else device) is None


def _onnx_on_gpu(device: str, brief: bool) -> bool:
    if device != "auto":
        return device != "cpu"
    return not brief and _has_gpu_driver() and _has_gpu_provider()


def _has_gpu_driver() -> bool:
    return any(Path(node).exists() for node in DRIVERS)


def _has_gpu_provider() -> bool:
    return is_installed("onnxruntime") and bool(gpu_providers())

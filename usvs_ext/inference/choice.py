"""Which file runs on which engine and device, given what the caller has left open."""

import platform
from pathlib import Path
from typing import NamedTuple

from usvs_ext import native
from usvs_ext.errors import InputError
from usvs_ext.files import PathLike
from usvs_ext.inference.engines import ENGINES, gpu_providers, is_installed
from usvs_ext.model_info import BUNDLED_INT8, BUNDLED_MODEL, BUNDLED_ONNX, BUNDLED_SIZE, find_model

DRIVERS = ("/dev/nvidiactl", "/dev/nvhost-gpu", "/dev/nvgpu", "/dev/dxg")
"""One of these is there on a PC, a Jetson or WSL with a GPU. Asking torch would take seconds."""


class Choice(NamedTuple):
    """``device`` is still ``"auto"`` only for ONNX Runtime, which finds out as it loads."""

    path: Path
    engine: str
    device: str


def choose(
    model: PathLike | None,
    engine: str,
    device: str,
    size: tuple[int, int] | None,
    brief: bool = False,
) -> Choice:
    """The fastest way that honours the settings."""
    if engine not in ("auto", *ENGINES):
        raise InputError(f"engine must be one of auto, {', '.join(ENGINES)}, got {engine!r}")
    native.check_device_name(device)
    path = find_model(model)
    if path == BUNDLED_MODEL and (
        engine not in ("auto", "torch")
        or (engine == "auto" and not _needs_torch(device, size, brief))
    ):
        path = BUNDLED_ONNX if engine != "openvino" and _onnx_on_gpu(device) else BUNDLED_INT8
    is_onnx = path.suffix.lower() == ".onnx"
    if engine == "auto":
        engine = _fastest_onnx_engine(device, brief) if is_onnx else "torch"
    if is_onnx and engine == "torch":
        raise InputError(f"{path} is an ONNX file, which runs on onnxruntime or openvino")
    if not is_onnx and engine != "torch":
        raise InputError(f"{engine} runs ONNX files: make one of {path} with `usvs export`")
    if not is_installed(engine):
        raise InputError(f"this model or setting needs {engine}, which is not installed")
    if engine == "torch":
        from usvs_ext.devices import pick_device

        device = str(pick_device(device))
    return Choice(path, engine, device)


def _has_gpu_driver() -> bool:
    return any(Path(node).exists() for node in DRIVERS)


def _needs_torch(device: str, size: tuple[int, int] | None, brief: bool) -> bool:
    if size not in (None, BUNDLED_SIZE):
        return True
    if (
        device == "cpu"
        or (brief and device == "auto")
        or not (native._C.cuda_architectures and _has_gpu_driver() and is_installed("torch"))
    ):
        return False
    from usvs_ext.devices import why_no_cuda

    return why_no_cuda() is None


def _onnx_on_gpu(device: str) -> bool:
    if device != "auto":
        return device != "cpu"
    return _has_gpu_driver() and is_installed("onnxruntime") and bool(gpu_providers())


def _fastest_onnx_engine(device: str, brief: bool) -> str:
    if _onnx_on_gpu(device) or (brief and is_installed("onnxruntime")):
        return "onnxruntime"
    return (
        "openvino" if platform.machine() == "x86_64" and is_installed("openvino") else "onnxruntime"
    )

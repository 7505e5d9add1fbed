"""Which file runs on which engine and device, given what the caller has left open."""

import platform
from pathlib import Path
from typing import NamedTuple

from usvs_ext import native
from usvs_ext.engines.engine import ENGINES, is_installed
from usvs_ext.engines.onnx_runtime import gpu_providers
from usvs_ext.errors import InputError
from usvs_ext.files import PathLike
from usvs_ext.model_info import BUNDLED_INT8, BUNDLED_MODEL, BUNDLED_ONNX, BUNDLED_SIZE, find_model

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
        path = (
            BUNDLED_ONNX if engine != "openvino" and _onnx_on_gpu(device, brief) else BUNDLED_INT8
        )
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
    elif engine == "openvino" and device.startswith("cuda"):
        raise InputError(f"can't use {device}: OpenVINO runs on the CPU")
    elif device == "auto":
        device = "cuda" if engine == "onnxruntime" and _onnx_on_gpu(device, brief) else "cpu"
    return Choice(path, engine, device)


def _has_gpu_driver() -> bool:
    return any(Path(node).exists() for node in DRIVERS)


def _needs_torch(device: str, size: tuple[int, int] | None, brief: bool) -> bool:
    if size not in (None, BUNDLED_SIZE):
        return True
    if not is_installed("torch"):
        return False
    if not (is_installed("onnxruntime") or is_installed("openvino")):
        return True
    if device == "cpu" or (device == "auto" and (brief or not _has_cuda_build_and_driver())):
        return False
    from usvs_ext.devices import pick_device, why_no_cuda

    if not _has_gpu_provider():  # which leaves torch to say why a GPU can't be used
        return pick_device(device).type == "cuda"
    return why_no_cuda("cuda" if device == "auto" else device) is None


def _has_cuda_build_and_driver() -> bool:
    return bool(native._C.cuda_architectures) and _has_gpu_driver()


def _has_gpu_provider() -> bool:
    return is_installed("onnxruntime") and bool(gpu_providers())


def _onnx_on_gpu(device: str, brief: bool) -> bool:
    if device != "auto":
        return device != "cpu"
    return not brief and _has_gpu_driver() and _has_gpu_provider()


def _fastest_onnx_engine(device: str, brief: bool) -> str:
    if _onnx_on_gpu(device, brief) or (brief and is_installed("onnxruntime")):
        return "onnxruntime"
    return (
        "openvino" if platform.machine() == "x86_64" and is_installed("openvino") else "onnxruntime"
    )

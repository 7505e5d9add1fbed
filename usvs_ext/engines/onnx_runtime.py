"""ONNX Runtime, on the CPU or through its TensorRT and CUDA providers."""

import hashlib
import importlib
import io
import logging
import os
from contextlib import redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

from usvs_ext import native
from usvs_ext.core.errors import InputError
from usvs_ext.core.model_info import ModelInfo
from usvs_ext.engines.engine import Engine, Floats, check_shapes

TENSORRT, CUDA, CPU = "TensorrtExecutionProvider", "CUDAExecutionProvider", "CPUExecutionProvider"
ONLY_FATAL_ERRORS = 4
Provider = tuple[str, dict[str, Any]]

log = logging.getLogger(__name__)


def import_onnxruntime() -> ModuleType:
    """ONNX Runtime, with its telemetry off unless the environment says otherwise."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    return importlib.import_module("onnxruntime")


def gpu_providers() -> list[str]:
    """This build's providers for NVIDIA GPUs, fastest first. Their libraries may be missing."""
    available = import_onnxruntime().get_available_providers()
    return [name for name in (TENSORRT, CUDA) if name in available]


def open_onnxruntime(path: Path) -> Engine:
    """The network in an ONNX file, on the CPU."""
    try:
        session = _start_session(path, [])
    except Exception as error:  # its errors have no common base
        raise InputError(f"{path} is not a whole ONNX model that ONNX Runtime can run") from error
    return _as_engine(session, path)


def open_onnxruntime_on_gpu(path: Path, device: str, tensorrt: bool) -> Engine:
    """The same on ``"cuda[:N]"``: through TensorRT if that is wanted and works, or else CUDA.

    Raises what ONNX Runtime does, or a ``RuntimeError``, if that GPU can't be used.
    """
    index, available = int(device.partition(":")[2] or 0), gpu_providers()
    if CUDA not in available:
        raise RuntimeError("this ONNX Runtime has no GPU provider: onnxruntime-gpu has")
    cuda: Provider = CUDA, {"device_id": index}
    if tensorrt and TENSORRT in available:
        try:
            return _as_engine(_start_session(path, [_tensorrt(path, index), cuda]), path)
        except Exception as error:
            log.warning("usvs: TensorRT is not used: %s", error)
    return _as_engine(_start_session(path, [cuda]), path)


def _tensorrt(path: Path, index: int) -> Provider:
    # ONNX Runtime would reuse a plan for a file whose weights, or whose runtime, had changed.
    key = hashlib.sha256(path.read_bytes()).hexdigest()[:32]
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = caches / "usvs-ext" / "tensorrt" / f"{key}-{import_onnxruntime().__version__}"
    folder.mkdir(parents=True, exist_ok=True)
    return TENSORRT, {
        "device_id": index,
        "trt_fp16_enable": True,
        "trt_engine_cache_enable": True,
        "trt_engine_cache_path": str(folder),
    }


def _start_session(path: Path, providers: list[Provider]) -> Any:
    """A session on exactly these providers, with the CPU's for any layer that they can't run."""
    ort = import_onnxruntime()
    options = ort.SessionOptions()
    options.intra_op_num_threads = native.thread_count()
    options.log_severity_level = ONLY_FATAL_ERRORS
    # Between runs its threads must leave the cores to ours.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # When a provider fails, versions that ignore `enable_fallback` print to stdout, where records
    # may be going, and try again on GPU 0. The check below refuses that second session.
    with redirect_stdout(io.StringIO()):
        session = ort.InferenceSession(path, options, [*providers, CPU], enable_fallback=False)
    session.disable_fallback()
    if missing := [name for name, _ in providers if name not in session.get_providers()]:
        raise RuntimeError(f"ONNX Runtime can't start {missing[0]}: are its libraries installed?")
    return session


def _as_engine(session: Any, path: Path) -> Engine:
    info = ModelInfo.from_metadata(session.get_modelmeta().custom_metadata_map, path)
    check_shapes([end.shape for end in session.get_inputs() + session.get_outputs()], info, path)
    name = session.get_inputs()[0].name

    def run(x: Floats) -> Floats:
        native.rest()
        return session.run(None, {name: x})[0]

    return Engine(info, run, has_own_threads=True)

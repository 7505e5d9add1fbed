"""Every engine, and why one can't run a given file."""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from usvs_ext.core.errors import missing_library
from usvs_ext.engines.engine import Engine
from usvs_ext.engines.native import open_native
from usvs_ext.engines.onnx_runtime import open_onnxruntime
from usvs_ext.engines.openvino import open_openvino
from usvs_ext.engines.torch_cpu import open_torch


@dataclass(frozen=True)
class EngineKind:
    """``open`` loads a file for the CPU, and may find only then that it can't run its layers."""

    library: str
    runs_onnx: bool
    has_gpu: bool
    open: Callable[[Path], Engine]


ENGINES = {
    "native": EngineKind("onnx", runs_onnx=True, has_gpu=False, open=open_native),
    "openvino": EngineKind("openvino", runs_onnx=True, has_gpu=False, open=open_openvino),
    "onnxruntime": EngineKind("onnxruntime", runs_onnx=True, has_gpu=True, open=open_onnxruntime),
    "torch": EngineKind("torch", runs_onnx=False, has_gpu=True, open=open_torch),
}


def is_installed(engine: str) -> bool:
    """Found out without importing it."""
    return importlib.util.find_spec(ENGINES[engine].library) is not None


def is_onnx(path: Path) -> bool:
    """Whether a model file is named as one."""
    return path.suffix.lower() == ".onnx"


def why_not(engine: str, path: Path, device: str) -> str | None:
    """What rules an engine out before the file is opened, if anything does."""
    kind = ENGINES[engine]
    if is_onnx(path) and not kind.runs_onnx:
        return f"{path} is an ONNX file, which {engine} doesn't run"
    if kind.runs_onnx and not is_onnx(path):
        return f"{engine} runs ONNX files: make one of {path} with `usvs export`"
    if device.startswith("cuda") and not kind.has_gpu:
        return f"can't use {device}: {engine} runs on the CPU"
    return None if is_installed(engine) else missing_library(kind.library)

"""The programs that can run a network on the host's arrays. Each is imported only when used."""

import importlib.util
import os
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from usvs_ext import native
from usvs_ext.errors import InputError
from usvs_ext.inference.stages import Floats
from usvs_ext.model_info import ModelInfo

ENGINES = ("openvino", "onnxruntime", "torch")
GPU_PROVIDERS = ("TensorrtExecutionProvider", "CUDAExecutionProvider")


@dataclass(frozen=True)
class Engine:
    """A loaded network. ``run`` maps a (1, 3, H, W) input to (1, K, h, w) logits."""

    info: ModelInfo
    run: Callable[[Floats], Floats]
    device: str = "cpu"
    shares_cores: bool = False
    """Whether its threads take over the work of one that is held up, so SLIC can run beside it."""


def is_installed(engine: str) -> bool:
    """Found out without importing it."""
    return importlib.util.find_spec(engine) is not None


def import_onnxruntime() -> ModuleType:
    """ONNX Runtime, with its telemetry off unless the environment says otherwise."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    return importlib.import_module("onnxruntime")


def import_openvino() -> ModuleType:
    """OpenVINO without its model converter, which reports its import over the network."""
    converter = "openvino.tools.ovc"
    if "openvino" not in sys.modules:
        sys.modules[converter] = None  # type: ignore[assignment]
    try:
        return importlib.import_module("openvino")
    finally:
        if converter in sys.modules and sys.modules[converter] is None:
            del sys.modules[converter]


def gpu_providers() -> list[str]:
    """ONNX Runtime's providers for NVIDIA GPUs that this build has, fastest first."""
    available = import_onnxruntime().get_available_providers()
    return [name for name in GPU_PROVIDERS if name in available]


def open_onnxruntime(path: Path, device: str) -> Engine:
    """``device`` is ``"cpu"``, ``"cuda[:N]"``, or ``"auto"`` for the GPU if it can be used."""
    ort = import_onnxruntime()
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = native.thread_count(), 4
    # Between runs its threads must leave the cores to ours.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    gpu = {"device_id": int(device.partition(":")[2] or 0)}
    providers = [(name, gpu) for name in gpu_providers() if device != "cpu"]
    try:
        session = ort.InferenceSession(path, options, [*providers, "CPUExecutionProvider"])
    except Exception as error:  # its errors have no common base
        raise InputError(f"{path} is not a whole ONNX model that ONNX Runtime can run") from error
    on_gpu = session.get_providers()[0] in GPU_PROVIDERS
    if device.startswith("cuda") and not on_gpu:
        raise InputError(f"can't use {device}: ONNX Runtime has no working GPU provider here")
    info = ModelInfo.from_metadata(session.get_modelmeta().custom_metadata_map, path)
    _check_shapes([end.shape for end in session.get_inputs() + session.get_outputs()], info, path)
    name = session.get_inputs()[0].name

    def run(x: Floats) -> Floats:
        native.rest()
        return session.run(None, {name: x})[0]

    return Engine(info, run, "cuda" if on_gpu else "cpu")


def open_openvino(path: Path, device: str) -> Engine:
    """On the CPU, in the file's own precision."""
    if device.startswith("cuda"):
        raise InputError(f"can't use {device}: OpenVINO runs on the CPU")
    core = import_openvino().Core()
    settings = {
        "INFERENCE_NUM_THREADS": native.thread_count(),
        "INFERENCE_PRECISION_HINT": "f32",
        "ENABLE_CPU_PINNING": False,  # or the caller's later threads would inherit one core
    }
    try:
        model = core.read_model(path)
        request = core.compile_model(model, "CPU", settings).create_infer_request()
    except RuntimeError as error:
        raise InputError(f"{path} is not a whole ONNX model that OpenVINO can run") from error
    key = ["framework", "usvs"]
    metadata = {"usvs": model.get_rt_info(key).astype(str)} if model.has_rt_info(key) else None
    info = ModelInfo.from_metadata(metadata, path)
    ends = [end.partial_shape.get_min_shape() for end in (*model.inputs, *model.outputs)]
    _check_shapes(list(map(list, ends)), info, path)
    lock = threading.Lock()  # a request has one set of buffers

    def run(x: Floats) -> Floats:
        native.rest()
        with lock:
            return request.infer([x], share_inputs=True)[0]

    return Engine(info, run, shares_cores=True)


def open_torch(path: Path) -> Engine:
    """On the CPU, with our own kernels inside the network."""
    import torch

    from usvs_ext.models import fold_for_inference, load_model, read_model_info

    model = fold_for_inference(load_model(path)).to(memory_format=torch.channels_last)

    @torch.inference_mode()
    def run(x: Floats) -> Floats:
        return model.scores(torch.from_numpy(x)).contiguous().numpy()

    return Engine(read_model_info(path), run)


def _check_shapes(shapes: list[list[int]], info: ModelInfo, path: Path) -> None:
    if not (
        [len(shape) for shape in shapes] == [4, 4]
        and shapes[0] == [1, 3, *info.size]
        and shapes[1][:2] == [1, len(info.classes)]
    ):
        raise InputError(f"{path}: its inputs and outputs, {shapes}, don't fit its metadata")

"""OpenVINO, on the CPU."""

import importlib
import sys
import threading
from pathlib import Path
from types import ModuleType

from usvs_ext import native
from usvs_ext.core.errors import InputError
from usvs_ext.core.model_info import ModelInfo
from usvs_ext.engines.engine import Engine, Floats, check_shapes, check_weights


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


def open_openvino(path: Path) -> Engine:
    """The network in an ONNX file, in the file's own precision."""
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
    check_shapes(list(map(list, ends)), info, path)
    constants = (op for op in model.get_ops() if op.get_type_name() == "Constant")
    check_weights((constant.data for constant in constants), path)
    lock = threading.Lock()  # a request has one set of buffers

    def run(x: Floats) -> Floats:
        native.rest()
        with lock:
            return request.infer([x], share_inputs=True)[0]

    return Engine(info, run, has_own_threads=True, shares_cores=True)

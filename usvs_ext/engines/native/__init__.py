"""Our own engine: an ONNX file, run whole on the CPU kernels of csrc/network/. Needs no torch."""

from pathlib import Path

from usvs_ext import native
from usvs_ext.core.errors import DAMAGE, InputError
from usvs_ext.core.model_info import ModelInfo
from usvs_ext.engines.engine import Engine, UnsupportedError, check_shapes, check_weights


def open_native(path: Path) -> Engine:
    """The network in an ONNX file. Raises ``UnsupportedError`` if that has layers that we lack."""
    import onnx
    from google.protobuf.message import DecodeError

    from usvs_ext.engines.native.program import Program
    from usvs_ext.engines.native.reading import read_graph, read_weights

    try:
        model = onnx.load(path, "protobuf", load_external_data=False)
    except DecodeError as error:
        raise InputError(f"{path} is not a whole ONNX model") from error
    info = ModelInfo.from_metadata({p.key: p.value for p in model.metadata_props}, path)
    ends = [end.type.tensor_type.shape.dim for end in (*model.graph.input, *model.graph.output)]
    shapes = [[axis.dim_value for axis in end] for end in ends]
    check_shapes(shapes, info, path)
    try:
        weights = read_weights(model.graph)
    except DAMAGE as error:
        raise UnsupportedError(f"the native engine can't read {path}: {error}") from error
    check_weights(weights.values(), path)
    try:
        program = Program(read_graph(model.graph, weights, info.size), native.thread_count())
    except DAMAGE as error:
        raise UnsupportedError(
            f"the native engine can't run {path}: {error}. Use onnxruntime or openvino"
        ) from error
    check_shapes([shapes[0], list(program.shape)], info, path)
    return Engine(info, program, threads=lambda: program.threads.now)

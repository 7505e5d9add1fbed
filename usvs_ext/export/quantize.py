"""Eight-bit weights and activations, as QuantizeLinear and DequantizeLinear pairs."""

import logging
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace

import onnx

from usvs_ext.engines.engine import Floats
from usvs_ext.engines.onnx_runtime import import_onnxruntime

KINDS = ["Conv", "Clip", "Relu", "Add"]
FLOAT_LAYERS = 3
"""The encoder's first convolutions, where eight bits lose faint obstacles."""


def quantize(source: Path, images: Iterator[Floats]) -> onnx.ModelProto:
    """The float graph in ``source``, with ranges taken from ``images``.

    Only the encoder is quantised, less its ``FLOAT_LAYERS``.
    """
    import_onnxruntime()
    from onnxruntime.quantization import QuantType, quantize_static

    nodes = onnx.load(source).graph.node
    inside = [i for i, node in enumerate(nodes) if any(".encoder." in name for name in node.input)]
    encoder = nodes[inside[FLOAT_LAYERS] : inside[-1] + 1]
    chosen = [node.name for node in encoder if node.op_type in KINDS]
    target = source.with_suffix(".int8")
    logging.disable(logging.WARNING)  # its advice goes to the root logger
    try:
        quantize_static(
            source,
            target,
            SimpleNamespace(get_next=lambda: next(({"image": image} for image in images), None)),
            nodes_to_quantize=chosen,
            per_channel=True,
            reduce_range=True,  # x86 without VNNI adds pairs of products in 16 bits
            activation_type=QuantType.QUInt8,  # the signed form is slower than float on a CPU
        )
    finally:
        logging.disable(logging.NOTSET)
    model = onnx.load_model_from_string(target.read_bytes())
    _stop_sorting(model)
    return model


def _stop_sorting(model: onnx.ModelProto) -> None:
    """Only TensorRT needs the medians' TopK sorted, and it takes no file of this kind."""
    for node in model.graph.node:
        if node.op_type == "TopK":
            kept = [attribute for attribute in node.attribute if attribute.name != "sorted"]
            del node.attribute[:]
            node.attribute.extend([*kept, onnx.helper.make_attribute("sorted", 0)])

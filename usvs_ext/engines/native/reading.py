"""From an ONNX graph to nodes. It takes the operators that ``usvs export`` writes for networks on
MobileNetV2 without triplet attention, and refuses anything that it might not compute exactly.

A file's quantisation becomes just the clamp that it implies, as our kernels choose their scales.
"""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from usvs_ext.core.errors import DAMAGE
from usvs_ext.engines.engine import UnsupportedError
from usvs_ext.engines.native.nodes import MOST_INPUTS, MOST_KERNEL_SIDE, Kind, Node

MEAN, MAX, MEDIAN = range(3)
"""The pixels of a ``STATISTICS`` node."""


@dataclass(frozen=True)
class Vectors:
    """One row of pixels, such as a map's statistics, that ONNX holds in any ``shape``."""

    node: Node
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Cells:
    """A map with each plane flattened, on its way to a median. ``lower`` keeps the lower half."""

    node: Node
    lower: bool = False


def read_weights(graph: onnx.GraphProto) -> dict[str, Any]:
    """The graph's constants as arrays, by name."""
    if any(tensor.external_data for tensor in graph.initializer):
        raise UnsupportedError("its weights are in another file")
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}


def read_graph(graph: onnx.GraphProto, weights: dict[str, Any], size: tuple[int, int]) -> Node:
    """The node that writes the scores. ``size`` is the image's."""
    reader = _Reader(graph, weights, size)
    for operator in graph.node:
        try:
            reader.read(operator)
        except DAMAGE as error:
            raise UnsupportedError(
                f"it lacks the operator {operator.op_type!r} in this form"
            ) from error
    last = reader.values.get(graph.output[0].name)
    if not isinstance(last, Node) or last.kind is Kind.IMAGE:
        raise UnsupportedError("its output is not a map")
    return Node(Kind.SCORES, [last], 0, last.height, 0)


def _require(holds: object) -> None:
    if not holds:
        raise UnsupportedError


def _like(kind: Kind, *inputs: Node, **settings: Any) -> Node:
    return Node(kind, list(inputs), *inputs[0].shape, **settings)


class _Reader:
    def __init__(
        self, graph: onnx.GraphProto, weights: dict[str, Any], size: tuple[int, int]
    ) -> None:
        self.values = weights | {"": None, graph.input[0].name: Node(Kind.IMAGE, [], 3, *size)}
        self.uses = Counter(name for operator in graph.node for name in operator.input)
        self.uses.update(output.name for output in graph.output)
        self.shared: set[Node] = set()
        """Nodes whose value is wanted as it is, so that no later operator may be folded in."""
        self.statistics: dict[Node, Node] = {}

    def read(self, operator: onnx.NodeProto) -> None:
        method: Callable[..., Any] = getattr(self, f"on_{operator.op_type}")
        inputs = [self.values[name] for name in operator.input]
        is_image = [isinstance(x, Node) and x.kind is Kind.IMAGE for x in inputs]
        _require(operator.domain == "" and (operator.op_type == "Conv" or not any(is_image)))
        settings = {a.name: onnx.helper.get_attribute_value(a) for a in operator.attribute}
        # Vectors go through an elementwise operator as a map does.
        if operator.op_type in ("Relu", "Sigmoid") and isinstance(inputs[0], Vectors):
            result: Any = replace(inputs[0], node=method(inputs[0].node))
        else:
            result = method(*inputs, **settings)
        self.values[operator.output[0]] = result
        if self.uses[operator.output[0]] > 1 and not isinstance(result, np.ndarray):
            self.shared.add(result if isinstance(result, Node) else result.node)

    def on_Conv(
        self,
        x: Node,
        weight: Any,
        bias: Any = None,
        *,
        group: int = 1,
        strides: Any = (1, 1),
        dilations: Any = (1, 1),
        pads: Any = (0, 0, 0, 0),
        auto_pad: bytes = b"NOTSET",
        kernel_shape: Any = None,
    ) -> Node:
        outputs, inputs, *sides = weight.shape
        (stride,), (dilation,) = set(strides), set(dilations)
        _require(auto_pad == b"NOTSET" and weight.dtype == np.float32 and min(stride, dilation) > 0)
        _require(len(sides) == 2 and all(s % 2 and s <= MOST_KERNEL_SIDE for s in sides))
        _require(list(pads) == [side // 2 * dilation for side in sides] * 2)
        _require(inputs * group == x.channels and (group == 1 or group == outputs == x.channels))
        _require(weight.size > 0)
        _require(group == 1 or x.kind is not Kind.IMAGE)
        bias = np.zeros(outputs, np.float32) if bias is None else bias.reshape(outputs)
        kind = Kind.DENSE if group == 1 else Kind.DEPTHWISE
        height, width = math.ceil(x.height / stride), math.ceil(x.width / stride)
        return Node(kind, [x], outputs, height, width, weight, bias, stride, dilation)

    def on_Gemm(self, x: Vectors, weight: Any, bias: Any = None, **settings: Any) -> Vectors:
        _require({"alpha": 1, "beta": 1, "transA": 0}.items() >= _without(settings, "transB"))
        weight = weight if settings.get("transB") else weight.T
        _require(isinstance(x, Vectors) and x.shape[-1] == x.node.channels)
        node = self.on_Conv(x.node, weight[..., None, None], bias)
        return Vectors(node, (*x.shape[:-1], node.channels))

    def on_MatMul(self, x: Vectors, weight: Any) -> Vectors:
        return self.on_Gemm(x, weight)

    def on_Clip(self, x: Node, low: Any = None, high: Any = None) -> Node:
        low = -math.inf if low is None else float(low)
        high = math.inf if high is None else float(high)
        if x in self.shared or not x.is_convolution:
            return _like(Kind.CLAMP, x, low=low, high=high)
        x.low, x.high = (min(max(bound, low), high) for bound in (x.low, x.high))
        return x

    def on_Relu(self, x: Node) -> Node:
        return self.on_Clip(x, 0)

    def on_Sigmoid(self, x: Node) -> Node:
        return _like(Kind.SIGMOID, x)

    def on_HardSwish(self, x: Node) -> Node:
        return _like(Kind.HARDSWISH, x)

    def on_QuantizeLinear(self, x: Node, scale: Any, zero: Any, axis: int = 1) -> Node:
        limits = np.iinfo(zero.dtype)
        low, high = ((limit - zero.item()) * scale.item() for limit in (limits.min, limits.max))
        return self.on_Clip(x, low, high)

    def on_DequantizeLinear(self, x: Any, scale: Any, zero: Any = 0, axis: int = 1) -> Any:
        if isinstance(x, Node):
            return x
        shape = [-1 if i == axis else 1 for i in range(x.ndim)] if scale.size > 1 else []
        zero = np.broadcast_to(zero, scale.shape)
        return (x.astype(np.float32) - zero.reshape(shape).astype(np.float32)) * scale.reshape(
            shape
        )

    def on_Add(self, a: Any, b: Any) -> Node | Vectors:
        if isinstance(a, Vectors):  # the bias after a MatMul
            _require(b.shape == (a.node.channels,) == a.shape[-1:])
            return replace(a, node=_combined(Kind.ADD, a.node, b[:, None, None]))
        return _combined(Kind.ADD, a, b)

    def on_Mul(self, a: Any, b: Any) -> Node:
        return _combined(Kind.MULTIPLY, a, b)

    def on_Concat(self, *parts: Any, axis: int) -> Node | Vectors:
        _require(len(parts) <= MOST_INPUTS)
        if axis == 0:
            rows = [_as_vectors(part) for part in parts]
            ((first, *rest),) = {row.shape for row in rows}
            ((channels, _, width),) = {row.node.shape for row in rows}
            _require(first == width == 1)
            node = Node(Kind.JOIN_PIXELS, [row.node for row in rows], channels, 1, len(rows))
            return Vectors(node, (len(rows), *rest))
        ((height, width),) = {part.shape[1:] for part in parts}
        _require(axis == 1)
        return Node(Kind.JOIN_CHANNELS, list(parts), sum(p.channels for p in parts), height, width)

    def on_Resize(self, x: Node, roi: Any, scales: Any, sizes: Any, **settings: Any) -> Node:
        usual = {
            "mode": b"linear",
            "coordinate_transformation_mode": b"half_pixel",
            "keep_aspect_ratio_policy": b"stretch",
            "antialias": 0,
            "exclude_outside": 0,
        }
        given = _without(settings, "nearest_mode", "cubic_coeff_a", "extrapolation_value")
        batch, channels, height, width = sizes.tolist()
        _require(usual.items() >= given and "mode" in settings and min(height, width) > 0)
        _require((batch, channels) == (1, x.channels))
        return Node(Kind.RESIZE, [x], channels, height, width)

    def on_ReduceMean(
        self, x: Node, axes: Any, keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> Node:
        axes = {axis % 4 for axis in axes.tolist()}
        _require(keepdims and axes and axes <= {2, 3})
        if 3 in axes:
            x = Node(Kind.SUM_COLUMNS, [x], x.channels, x.height, 1, scale=1 / x.width)
        if 2 in axes:
            x = Node(Kind.SUM_ROWS, [x], x.channels, 1, x.width, scale=1 / x.height)
        return x

    def on_ReduceSum(
        self, x: Vectors, axes: Any, keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> Node | Vectors:
        _require(isinstance(x, Vectors) and x.shape[0] == x.node.width)
        _require(axes.tolist() == [0] and not keepdims)
        return _reshaped(Node(Kind.SUM_COLUMNS, [x.node], x.node.channels, 1, 1), x.shape[1:])

    def on_ReduceMax(
        self, x: Node | Cells, axes: Any, keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> Node | Vectors:
        if isinstance(x, Cells):
            _require(x.lower and keepdims and axes.tolist() in ([2], [-1]))
            return Vectors(self._statistic(x.node, MEDIAN), (1, x.node.channels, 1))
        _require(keepdims and axes.tolist() == [2, 3])
        return self._statistic(x, MAX)

    def on_TopK(self, x: Cells, count: Any, axis: int = -1, largest: int = 1, **_: Any) -> Cells:
        half = (x.node.height * x.node.width + 1) // 2
        _require(isinstance(x, Cells) and not x.lower)
        _require(axis in (2, -1) and not largest and count.item() == half)
        return Cells(x.node, lower=True)

    def on_Unsqueeze(self, x: Node | Vectors, axes: Any) -> Node | Vectors:
        row = _as_vectors(x)
        return _reshaped(row.node, np.expand_dims(np.empty(row.shape), axes.tolist()).shape)

    def on_Reshape(self, x: Node | Vectors, shape: Any, allowzero: int = 0) -> Any:
        if isinstance(x, Node) and x.height * x.width > 1:
            _require(shape.tolist() == [1, x.channels, x.height * x.width])
            return Cells(x)
        row = _as_vectors(x)
        return _reshaped(row.node, np.empty(row.shape).reshape(shape).shape)

    def on_Gather(self, x: Vectors, index: Any, axis: int = 0) -> Node | Vectors:
        """Only as a way to reshape, which is what becomes of a change of memory format."""
        _require(isinstance(x, Vectors) and x.shape == (index.size,))
        _require(np.array_equal(index.ravel(), np.arange(index.size)))
        return _reshaped(x.node, index.shape)

    def _statistic(self, x: Node, which: int) -> Node:
        if x not in self.statistics:
            self.statistics[x] = Node(Kind.STATISTICS, [x], x.channels, 1, 3)
        return Node(Kind.PIXEL, [self.statistics[x]], x.channels, 1, 1, stride=which)


def _as_vectors(x: Node | Vectors) -> Vectors:
    if isinstance(x, Vectors):
        return x
    _require(x.height == x.width == 1)
    return Vectors(x, (1, *x.shape))


def _reshaped(node: Node, shape: tuple[int, ...]) -> Node | Vectors:
    return node if shape == (1, *node.shape) and node.width == 1 else Vectors(node, shape)


def _without(settings: dict[str, Any], *names: str) -> Any:
    return {name: value for name, value in settings.items() if name not in names}.items()


def _combined(kind: Kind, *operands: Any) -> Node:
    """Either operand may be a constant, and the smaller may have one row or one column."""
    first, second = sorted(map(_as_node, operands), key=lambda node: -node.height * node.width)
    _require(first.channels == second.channels)
    _require(second.height in (1, first.height) and second.width in (1, first.width))
    return _like(kind, first, second)


def _as_node(operand: Any) -> Node:
    if isinstance(operand, Node):
        return operand
    channels, height, width = operand.shape[-3:]
    values = operand.reshape(channels, height, width)
    return Node(Kind.CONSTANT, [], channels, height, width, values)

"""Nodes as the table and the packed weights that the kernels run."""

import math
import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from usvs_ext import native
from usvs_ext.engines.engine import Floats, UnsupportedError
from usvs_ext.engines.native.memory import ALIGNMENT, Place, plan_memory, round_up
from usvs_ext.engines.native.nodes import MOST_INPUTS, Kind, Node, in_running_order
from usvs_ext.engines.native.threads import ThreadCount

SIZES = "height width channels pitch margin kernel_height kernel_width stride dilation"
NODE = np.dtype(
    [
        ("kind", np.int32),
        ("inputs", np.int32, MOST_INPUTS),
        *((name, np.int32) for name in SIZES.split()),
        *((name, np.float32) for name in ("low", "high", "scale")),
        *((name, np.int32) for name in ("weights", "stored", "rows_kept", "memory")),
    ]
)
"""``Node`` of csrc/network/network.h."""
HUGE_PAGE_WORDS = 1 << 19
LARGEST_SHORT, LARGEST_INT = 2**15 - 1, 2**31 - 1


class Program:
    """A network with its weights packed and its memory allocated, for this processor's kernels."""

    def __init__(self, last: Node, threads: int) -> None:
        layout = np.empty(2, np.int32)
        native.run("network_layout", layout)
        self.lanes, self.inputs_in_word = layout.tolist()
        nodes = in_running_order(last)
        memory = plan_memory(nodes, self.lanes, threads)
        if max(memory.shared_words, memory.own_words) > LARGEST_INT:
            raise UnsupportedError("its maps take over 8 GB")
        self._image_shape = 1, *[n for n in nodes if n.kind is Kind.IMAGE].pop().shape
        self.shape = 1, *last.inputs[0].shape
        self._table, self._weights = self._pack(nodes, memory.places)
        self._shared = _aligned(threads * memory.shared_words).reshape(threads, -1)
        self._own = _aligned(threads * memory.own_words).reshape(threads, -1)
        self.threads = ThreadCount(threads)
        self._lock = threading.Lock()  # there is one set of maps

    def __call__(self, image: Floats) -> Floats:
        """The (1, K, h, w) scores for a (1, 3, H, W) image of the size that it was made for."""
        scores = np.empty(self.shape, np.float32)
        memory = self._table, self._weights, self._shared, self._own
        image = np.ascontiguousarray(image, np.float32)
        if image.shape != self._image_shape:
            raise ValueError(f"expected an image of shape {self._image_shape}, got {image.shape}")
        with self._lock:
            self.threads.run(
                lambda threads: native.run("run_network", *memory, image, scores, threads=threads)
            )
        return scores

    def _pack(self, nodes: list[Node], places: dict[Node, Place]) -> tuple[NDArray[Any], Floats]:
        numbers = {node: i for i, node in enumerate(nodes)}
        rows, parts, offset = [], [], 0
        for node in nodes:
            place = places[node]
            weights, scale = self._weights_of(node, places)
            inputs = [numbers[source] for source in node.inputs]
            inputs += [-1] * (MOST_INPUTS - len(inputs))
            sizes = node.height, node.width, node.channels, place.pitch, place.margin
            filters = *node.kernel, node.stride, node.dilation, node.low, node.high, scale, offset
            kept = place.stage is node, place.rows_kept, place.memory
            rows.append((node.kind, inputs, *sizes, *filters, *kept))
            parts.append(_padded(weights, [round_up(len(weights), ALIGNMENT)]))
            offset += len(parts[-1])
        table = np.array(rows, NODE).view(np.int32).reshape(len(rows), -1)
        return table, np.concatenate(parts, out=_aligned(offset))

    def _weights_of(self, node: Node, places: dict[Node, Place]) -> tuple[Floats, float]:
        """Its words, as csrc/network/convolutions.h lays them out, and its ``scale``."""
        pitch, values = places[node].pitch, node.values
        if values is None:
            return np.empty(0, np.float32), node.scale
        if not all(np.isfinite(part).all() for part in (values, node.bias) if part is not None):
            raise UnsupportedError("its weights hold NaN or infinite values")
        if node.bias is None:  # a constant
            return _padded(values.transpose(1, 2, 0), [node.height, node.width, pitch]).ravel(), 1
        bias = _padded(node.bias, [pitch])
        if node.kind is Kind.DEPTHWISE:
            taps = values.reshape(node.channels, -1).T
            return np.append(bias, _padded(taps, [len(taps), pitch])), 1
        shape = pitch, *node.kernel, places[node.inputs[0]].pitch
        filters = _padded(values.transpose(0, 2, 3, 1), shape).reshape(pitch, -1)
        units, largest_input = np.ones(pitch, np.float32), 1
        if self.inputs_in_word == 2:
            filters, units, largest_input = _as_integers(filters, values[0].size)
        step = 2 * self.lanes
        columns = [filters[first : first + step].T.ravel() for first in range(0, pitch, step)]
        return np.concatenate([units, bias, *columns]), largest_input


def _as_integers(filters: Floats, depth: int) -> tuple[Floats, Floats, int]:
    """Pairs of 16-bit weights as words, what 1 stands for in each filter, and the largest input.

    A sum has 31 bits, which inputs and weights share about equally, so that it can never overflow.
    ``depth`` counts a filter's weights without their padding, whose zeros add nothing to it.
    """
    largest_input = min(LARGEST_SHORT, 2 * math.isqrt(LARGEST_INT // depth))
    largest_total = LARGEST_INT // largest_input - depth  # as rounding may add to each weight
    sizes = np.abs(filters, dtype=np.float64)
    units = np.maximum(sizes.max(1) / LARGEST_SHORT, sizes.sum(1) / largest_total).clip(1e-30)
    integers = np.rint(filters / units[:, None]).astype(np.int16)
    return integers.view(np.float32), units.astype(np.float32), largest_input


def _padded(values: NDArray[Any], shape: Any) -> Floats:
    padded = np.zeros(shape, np.float32)
    padded[tuple(map(slice, values.shape))] = values
    return padded


def _aligned(words: int) -> Floats:
    """Zeros that start a huge page, so that where rows fall in the cache isn't left to chance."""
    room = np.zeros(round_up(words, HUGE_PAGE_WORDS) + HUGE_PAGE_WORDS, np.float32)
    first = -room.ctypes.data // room.itemsize % HUGE_PAGE_WORDS  # NumPy asks for them from 4 MB
    return room[first : first + words]

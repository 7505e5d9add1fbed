"""A network as a list of nodes, each of which makes one map from earlier ones."""

import math
from dataclasses import dataclass, field
from enum import IntEnum, auto

from usvs_ext.engines.engine import Floats

MOST_INPUTS = 6
MOST_KERNEL_SIDE = 31


class Kind(IntEnum):
    """``NodeKind`` of csrc/network/network.h."""

    IMAGE = 0
    CONSTANT = auto()
    DENSE = auto()
    DEPTHWISE = auto()
    CLAMP = auto()
    SIGMOID = auto()
    HARDSWISH = auto()
    ADD = auto()
    MULTIPLY = auto()
    JOIN_CHANNELS = auto()
    JOIN_PIXELS = auto()
    RESIZE = auto()
    SUM_ROWS = auto()
    SUM_COLUMNS = auto()
    STATISTICS = auto()
    PIXEL = auto()
    SCORES = auto()


@dataclass(eq=False)
class Node:
    """``values`` are a convolution's (outputs, inputs, h, w) filters or a (C, H, W) constant."""

    kind: Kind
    inputs: list["Node"] = field(repr=False)
    channels: int
    height: int
    width: int
    values: Floats | None = field(default=None, repr=False)
    bias: Floats | None = field(default=None, repr=False)
    stride: int = 1
    dilation: int = 1
    low: float = -math.inf
    high: float = math.inf
    scale: float = 1

    @property
    def shape(self) -> tuple[int, int, int]:
        """Channels, height and width."""
        return self.channels, self.height, self.width

    @property
    def is_convolution(self) -> bool:
        """Whether it has filters, a bias and a clamp."""
        return self.kind in (Kind.DENSE, Kind.DEPTHWISE)

    @property
    def kernel(self) -> tuple[int, int]:
        """The filters' height and width, which are 1 for a node that has none."""
        if self.values is None or not self.is_convolution:
            return 1, 1
        return self.values.shape[2], self.values.shape[3]

    @property
    def reach(self) -> tuple[int, int]:
        """How many rows and columns it reads to each side."""
        return self.kernel[0] // 2 * self.dilation, self.kernel[1] // 2 * self.dilation


def in_running_order(last: Node) -> list[Node]:
    """The nodes that ``last`` depends on, each after its inputs, and then itself."""
    order: dict[Node, None] = {}
    waiting = [last]
    while waiting:
        if missing := [node for node in waiting[-1].inputs if node not in order]:
            waiting.append(missing[0])
        else:
            order[waiting.pop()] = None
    return list(order)

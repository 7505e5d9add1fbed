"""Which nodes keep all their rows, how many the others keep, and where they all lie."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from usvs_ext.engines.native.nodes import Kind, Node

IMAGE_PITCH = 4
ALIGNMENT = 16
"""In words: a cache line."""
MOST_KEPT_WORDS = 64 * 1024
"""The rows that one node keeps for one thread must fit a core's own cache."""
MOST_REPEATED = 0.1
"""The share of a node's rows that may be made twice, because they lie where two threads meet."""

Rows = NDArray[np.int64]


@dataclass
class Place:
    """A node's rows, in the terms of csrc/network/network.h."""

    pitch: int
    margin: int
    row_words: int
    stage: Node
    """The stored node for whose sake it runs, which may be itself."""
    first: Rows
    last: Rows
    """For each row of that one, the rows of this that it depends on."""
    rows_kept: int
    memory: int = 0

    @property
    def words(self) -> int:
        """The memory that it takes."""
        return round_up(self.rows_kept * self.row_words, ALIGNMENT)


@dataclass(frozen=True)
class Memory:
    """Each node's place, and each thread's words: those that others may read, and the rest."""

    places: dict[Node, Place]
    shared_words: int
    own_words: int


def round_up(count: int, multiple: int) -> int:
    """The next multiple."""
    return math.ceil(count / multiple) * multiple


def plan_memory(nodes: list[Node], lanes: int, threads: int) -> Memory:
    """``nodes`` are in running order, and a vector has ``lanes`` floats."""
    readers: dict[Node, list[Node]] = {node: [] for node in nodes}
    for node in nodes:
        for source in node.inputs:
            readers[source].append(node)
    places: dict[Node, Place] = {}
    for node in reversed(nodes):
        places[node] = _place(node, readers[node], places, lanes, threads)
    return Memory(places, _lay_out_shared(nodes, readers, places), _lay_out_own(nodes, places))


def _place(
    node: Node, readers: list[Node], places: dict[Node, Place], lanes: int, threads: int
) -> Place:
    pitch = IMAGE_PITCH if node.kind is Kind.IMAGE else round_up(node.channels, lanes)
    margin = max((reader.reach[1] for reader in readers), default=0)
    row_words, rows = (node.width + 2 * margin) * pitch, np.arange(node.height)
    stored = Place(pitch, margin, row_words, node, rows, rows, math.ceil(node.height / threads))
    stages = {places[reader].stage for reader in readers}
    if len(stages) != 1 or any(reader.kind is Kind.STATISTICS for reader in readers):
        return stored

    needs = [_rows_read(reader, node, places[reader]) for reader in readers]
    first = np.min([first for first, _ in needs], axis=0).clip(0)
    last = np.max([last for _, last in needs], axis=0).clip(None, node.height - 1)
    span = int((last - first).max()) + 1
    too_often = (span - 1) * (threads - 1) > MOST_REPEATED * node.height
    # A lone reader is done with one row's inputs before it asks for the next's.
    kept = min(span, _rows_at_once(readers[0])) if len(readers) == 1 else span
    # Between two blocks the map is at its narrowest, so that is the cheapest place to store it.
    widened = any(r.kind is Kind.DENSE and r.channels > node.channels for r in readers)
    is_bottleneck = span > 1 and widened and node.kind is not Kind.IMAGE
    if too_often or is_bottleneck or kept * row_words > MOST_KEPT_WORDS:
        return stored
    return Place(pitch, margin, row_words, stages.pop(), first, last, kept)


def _rows_at_once(reader: Node) -> int:
    return 2 if reader.kind is Kind.RESIZE else 2 * reader.reach[0] + 1


def _rows_read(reader: Node, source: Node, place: Place) -> tuple[Rows, Rows]:
    """The first and last of the rows of ``source`` that are read for those of ``place``."""
    first, last = place.first, place.last
    if reader.is_convolution:
        return first * reader.stride - reader.reach[0], last * reader.stride + reader.reach[0]
    if reader.kind is Kind.RESIZE:
        scale, slack = source.height / reader.height, 0.01  # for the kernel's rounding
        first = np.floor((first + 0.5) * scale - 0.5 - slack)
        last = np.floor((last + 0.5) * scale - 0.5 + slack)
        return first.astype(np.int64), last.clip(0).astype(np.int64) + 1
    if reader.height != source.height:  # one of them has a single row
        return np.zeros_like(first), np.full_like(last, source.height - 1)
    return first, last


def _lay_out_own(nodes: list[Node], places: dict[Node, Place]) -> int:
    """Each stage starts afresh, after the room for a node that gathers its input."""
    inputs = 0
    for node in nodes:
        if node.kind in (Kind.DENSE, Kind.STATISTICS):
            source = node.inputs[0]
            rows = node.kernel[0] if node.kind is Kind.DENSE else source.height
            inputs = max(inputs, rows * places[source].row_words)
    start = round_up(inputs, ALIGNMENT) + ALIGNMENT
    ends: dict[Node, int] = {}
    for node in nodes:
        place = places[node]
        if place.stage is not node:
            place.memory = ends.get(place.stage, start)
            ends[place.stage] = place.memory + place.words
    return max(ends.values(), default=start)


def _lay_out_shared(
    nodes: list[Node], readers: dict[Node, list[Node]], places: dict[Node, Place]
) -> int:
    """Each stored map takes the first gap among those that are still to be read."""
    turn = {node: i for i, node in enumerate(nodes)}
    alive: list[tuple[Place, int]] = []
    total = 0
    for node in nodes:
        place = places[node]
        if place.stage is not node:
            continue
        alive = [(other, until) for other, until in alive if until >= turn[node]]
        for other in sorted((other for other, _ in alive), key=lambda other: other.memory):
            if place.memory + place.words > other.memory:
                place.memory = max(place.memory, other.memory + other.words)
        alive.append((place, max((turn[places[r].stage] for r in readers[node]), default=0)))
        total = max(total, place.memory + place.words)
    return total

"""A network as an ONNX graph of standard operators, in the forms that engines run fastest."""

import logging
import warnings
from typing import Any

import onnx
import torch
from onnxscript.optimizer import optimize_ir
from torch import Tensor, nn

from usvs_ext import ops
from usvs_ext.core.model_info import ModelInfo
from usvs_ext.models import Network, fold_for_inference
from usvs_ext.nn import GCSA, MECS, CoordAttention
from usvs_ext.nn.gcsa import GROUPS
from usvs_ext.nn.mecs import STRIPS, cross_filters
from usvs_ext.reference.attention import median_by_top_k

OPSET = 18


class _UnshuffledGCSA(nn.Module):
    """GCSA with its channels left in place, and its MLP as 1×1 convolutions."""

    def __init__(self, block: Any) -> None:
        super().__init__()
        squeeze, relu, expand = block.channel_attention
        self.channel = nn.Sequential(_as_conv(squeeze), relu, _as_conv(expand))
        self.spatial = block.spatial_attention

    def forward(self, x: Tensor) -> Tensor:
        x = x * self.channel(x).sigmoid()
        return x * self.spatial(x).sigmoid()


class _SplitCoordAttention(nn.Module):
    """Coordinate attention with its two directions kept apart, which needs no transposes."""

    def __init__(self, block: Any) -> None:
        super().__init__()
        self.shared = fold_for_inference(nn.Sequential(block.conv1, block.bn1, nn.Hardswish()))
        self.rows, self.columns = block.conv_h, block.conv_w

    def forward(self, x: Tensor) -> Tensor:
        rows = self.rows(self.shared(x.mean(3, keepdim=True))).sigmoid()
        return x * rows * self.columns(self.shared(x.mean(2, keepdim=True))).sigmoid()


class _CrossMECS(nn.Module):
    """MECS with its six strips added up once, to a row and a column."""

    def __init__(self, block: MECS) -> None:
        super().__init__()
        self.gate, self.local, self.project = block.gate, block.local, block.project
        self.row, self.column = block.strips[-2], block.strips[-1]
        local_values = block.local.weight[0].numel() + 1  # with its bias
        strip_values = max(STRIPS[-1])
        filters = cross_filters(block.local, block.strips)
        _, row, column, bias = filters.split([local_values, strip_values, strip_values, 1], 1)
        self.row.load_state_dict({"weight": row[:, None, None], "bias": bias[:, 0]})
        self.column.load_state_dict({"weight": column[:, None, :, None], "bias": 0 * bias[:, 0]})

    def forward(self, x: Tensor) -> Tensor:
        # The median's form is named, as torch 2.5 doesn't tell the reference that it is exporting.
        pooled = x.mean((2, 3), keepdim=True), x.amax((2, 3), keepdim=True), median_by_top_k(x)
        x = x * self.gate.from_pooled(pooled)
        near = self.local(x)
        return self.project(self.row(near) + self.column(near)) * x


class _Scores(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> Tensor:
        return self.network.scores(image)


def _as_conv(layer: nn.Linear) -> nn.Conv2d:
    conv = nn.Conv2d(layer.in_features, layer.out_features, 1)
    conv.load_state_dict({"weight": layer.weight[..., None, None], "bias": layer.bias})
    return conv


def _fold_shuffle(neck: Any, channels: int) -> None:
    """Reorder the weights of everything that reads GCSA's shuffled map, in place of the map."""
    gcsa, attention, pyramid = neck[:3]
    order = torch.arange(channels).view(-1, GROUPS).T.flatten()
    entries = [pyramid.pooled, *(branch[0] for branch in pyramid.branches)]
    for module in (gcsa.spatial_attention, attention, *entries):
        for tensor in module.state_dict().values():
            for axis, length in enumerate(tensor.shape[:2]):
                if length == channels:
                    tensor.copy_(tensor.index_select(axis, order))
    neck[0] = _UnshuffledGCSA(gcsa)


def to_graph(model: Network, info: ModelInfo) -> onnx.ModelProto:
    """The graph from a normalised (1, 3, H, W) ``image`` to ``scores`` at the network's stride."""
    model = fold_for_inference(model).cpu()
    neck = model.neck
    if isinstance(neck, nn.Sequential) and isinstance(neck[0], GCSA):
        _fold_shuffle(neck, model.deep_channels)
    if isinstance(neck, nn.Sequential) and isinstance(neck[1], CoordAttention):
        neck[1] = _SplitCoordAttention(neck[1])
    for parent in list(model.modules()):
        for name, block in list(parent.named_children()):
            if isinstance(block, MECS):
                setattr(parent, name, _CrossMECS(block))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(), ops.use_twins():
        warnings.simplefilter("ignore")  # the exporter's remarks on torch's own internals
        program = torch.onnx.export(
            _Scores(model).eval(),
            (torch.zeros(1, 3, *info.size),),
            input_names=["image"],
            output_names=["scores"],
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program
    optimize_ir(program.model)
    graph = program.model_proto
    # The exporter notes where each node came from, with paths of this machine.
    for part in (graph.graph, *graph.graph.node, *graph.graph.value_info, *graph.graph.initializer):
        del part.metadata_props[:]
    return graph

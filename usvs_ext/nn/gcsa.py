"""GCSA, the global channel-spatial attention of the USVS-Net paper."""

from typing import Any

from torch import Tensor, nn

from usvs_ext import ops
from usvs_ext.nn.hooks import fixed_statistics, has_hooks, weights_and_biases
from usvs_ext.nn.layers import Conv7x7, pointwise
from usvs_ext.nn.norm import norm_act
from usvs_ext.ops import routes
from usvs_ext.ops.whole_block import Layers, is_plain_inference, layers_fit, run_whole_block

GROUPS = 4
NO_STATISTICS: Layers = (None,) * 4
MLP = nn.Linear, nn.ReLU, nn.Linear
AS_MADE = *MLP, Conv7x7, nn.BatchNorm2d, nn.ReLU, Conv7x7, nn.BatchNorm2d
FOLDED = *MLP, Conv7x7, nn.Identity, nn.ReLU, Conv7x7, nn.Identity


class GCSA(nn.Module):
    """GCSA, with the circulated module's constructor and checkpoint keys.

    It maps (N, C, H, W) to the same shape. The channels stay shuffled.

    Args:
        in_channels: C, a multiple of 4.
        rate: The MLP and the 7×7s have C / rate hidden channels.
    """

    def __init__(self, in_channels: int, rate: int = 4) -> None:
        super().__init__()
        if in_channels % GROUPS:
            raise ValueError(f"{in_channels} channels can't be divided into {GROUPS} groups")
        hidden = max(1, int(in_channels / rate))
        self.channel_attention = nn.Sequential(
            nn.Linear(in_channels, hidden), nn.ReLU(inplace=True), nn.Linear(hidden, in_channels)
        )
        self.spatial_attention = nn.Sequential(
            Conv7x7(in_channels, hidden),
            nn.BatchNorm2d(hidden),
            nn.ReLU(inplace=True),
            Conv7x7(hidden, in_channels),
            nn.BatchNorm2d(in_channels),
        )

    def forward(self, x: Tensor) -> Tensor:
        if not is_plain_inference(x, gpu=True) or (fused := self._for_one_call(x)) is None:
            return self._layer_by_layer(x)
        layers, eps = fused
        filters: Any = layers[4]
        key = x.device, x.dtype, x.shape, x.stride(), filters.shape, filters.stride(), eps
        return routes.run_faster(
            lambda: run_whole_block("gcsa", x, layers, GROUPS, eps),
            lambda: self._layer_by_layer(x),
            key,
            x.device,
        )

    def _for_one_call(self, x: Tensor) -> tuple[Layers, float] | None:
        """The weights and BatchNorm's epsilon, if the block is as it was made, or folded."""
        modules: Any = *self.channel_attention, *self.spatial_attention
        kinds = tuple(map(type, modules))
        if kinds not in (AS_MADE, FOLDED) or has_hooks(*modules) or not routes.tensor_cores_take(x):
            return None
        squeeze, _, expand, first, norm, _, second, last_norm = modules
        c, hidden = x.shape[1], squeeze.out_features
        mlp = weights_and_biases(squeeze, expand)
        convolutions = weights_and_biases(first), weights_and_biases(second)
        tensors = *mlp, *convolutions[0], *convolutions[1]
        shapes = [(hidden, c), (hidden,), (c, hidden), (c,)]
        shapes += (hidden, c, 7, 7), (hidden,), (c, hidden, 7, 7), (c,)
        statistics, eps = (NO_STATISTICS, NO_STATISTICS), 0.0
        if kinds == AS_MADE:
            statistics, eps = (fixed_statistics(norm), fixed_statistics(last_norm)), norm.eps
            tensors += *statistics[0], *statistics[1]
            shapes += [(hidden,)] * 4 + [(c,)] * 4
            if last_norm.eps != eps:
                return None
        if c % GROUPS or not layers_fit(x, tensors, shapes):
            return None
        return (*mlp, *convolutions[0], *statistics[0], *convolutions[1], *statistics[1]), eps

    def _layer_by_layer(self, x: Tensor) -> Tensor:
        squeeze, relu, expand = self.channel_attention
        logits = pointwise(relu(pointwise(x, squeeze)), expand)
        layers: list[Any] = list(self.spatial_attention)
        first, norm, act, second, last_norm = layers
        if isinstance(norm, nn.Identity) and isinstance(first, Conv7x7):  # after fold_for_inference
            filters: Any = first.weight, first.bias, second.weight, second.bias
            return ops.shuffle_spatial_attention(ops.shuffle_gate(x, logits), *filters)
        s = ops.shuffle_gate(x, logits, GROUPS)
        hidden = norm_act(first(s), norm, act)
        return ops.shuffle_gate(s, norm_act(second(hidden), last_norm))

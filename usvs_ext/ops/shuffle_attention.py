"""GCSA's shuffle and 7×7 spatial attention."""

from torch import Tensor

from usvs_ext.ops.conv7x7 import conv7x7
from usvs_ext.ops.registry import autocast, define_composite
from usvs_ext.ops.shuffle import channel_shuffle, shuffle_gate


def shuffle_spatial_attention(
    x: Tensor, weight1: Tensor, bias1: Tensor, weight2: Tensor, bias2: Tensor, groups: int = 4
) -> Tensor:
    """``s · σ(conv(relu(conv(s))))`` for ``s = channel_shuffle(x, groups)`` and 7×7 filters."""
    x, weight1, bias1, weight2, bias2 = autocast(x, weight1, bias1, weight2, bias2)
    s = channel_shuffle(x, groups)
    return shuffle_gate(s, conv7x7(conv7x7(s, weight1, bias1).relu(), weight2, bias2))


define_composite(
    "shuffle_spatial_attention(Tensor x, Tensor weight1, Tensor bias1, Tensor weight2,"
    " Tensor bias2, int groups=4) -> Tensor",
    shuffle_spatial_attention,
)

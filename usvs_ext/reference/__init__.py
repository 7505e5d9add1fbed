"""Plain-torch references of the ops: their readable definitions, and the oracles of their tests.

The differentiable ones are also what ONNX export and second derivatives go through.
"""

from usvs_ext.reference.attention import (
    axis_gate,
    axis_pool,
    channel_shuffle,
    depthwise_cross,
    mean_max_median_pool,
    median_pool,
    shuffle_gate,
    shuffle_spatial_attention,
)
from usvs_ext.reference.layers import conv7x7, depthwise3x3, norm_clamp
from usvs_ext.reference.recolor import recolor, resize_argmax
from usvs_ext.reference.slic import slic

__all__ = [
    "axis_gate",
    "axis_pool",
    "channel_shuffle",
    "conv7x7",
    "depthwise3x3",
    "depthwise_cross",
    "mean_max_median_pool",
    "median_pool",
    "norm_clamp",
    "recolor",
    "resize_argmax",
    "shuffle_gate",
    "shuffle_spatial_attention",
    "slic",
]

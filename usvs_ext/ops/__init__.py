"""The native kernels as torch ops. Importing this registers them under ``torch.ops.usvs``."""

from usvs_ext.ops.axis import axis_gate, axis_pool
from usvs_ext.ops.conv7x7 import conv7x7
from usvs_ext.ops.depthwise3x3 import depthwise3x3
from usvs_ext.ops.depthwise_cross import depthwise_cross
from usvs_ext.ops.launch import use_twins
from usvs_ext.ops.median_pool import mean_max_median_pool, median_pool
from usvs_ext.ops.norm_clamp import norm_clamp
from usvs_ext.ops.recolor import recolor, resize_argmax
from usvs_ext.ops.routes import prefer_own_kernels
from usvs_ext.ops.shuffle import channel_shuffle, shuffle_gate
from usvs_ext.ops.shuffle_attention import shuffle_spatial_attention
from usvs_ext.ops.slic import slic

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
    "prefer_own_kernels",
    "recolor",
    "resize_argmax",
    "shuffle_gate",
    "shuffle_spatial_attention",
    "slic",
    "use_twins",
]

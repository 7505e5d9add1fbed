// Every kernel by name. A back end defines those of its list in a namespace of its own.
#pragma once

#include "axis_attention/axis_attention.h"
#include "common/hold.h"
#include "conv7x7/conv7x7.h"
#include "depthwise/depthwise3x3.h"
#include "depthwise/depthwise_cross.h"
#include "layers/layers.h"
#include "mecs/mecs.h"
#include "median_pool/median_pool.h"
#include "network/network.h"
#include "norm_clamp/norm_clamp.h"
#include "recolor/recolor.h"
#include "resize/resize.h"
#include "shuffle_attention/shuffle_attention.h"
#include "slic/slic.h"

#define USVS_KERNELS(X)       \
  X(median_pool)              \
  X(median_pool_backward)     \
  X(channel_shuffle)          \
  X(shuffle_gate)             \
  X(shuffle_gate_backward)    \
  X(depthwise_cross)          \
  X(depthwise_cross_backward) \
  X(resize_frame)             \
  X(slic)                     \
  X(recolor)
#define USVS_CPU_KERNELS(X)    \
  USVS_KERNELS(X)              \
  X(axis_pool)                 \
  X(axis_pool_backward)        \
  X(axis_gate)                 \
  X(axis_gate_backward)        \
  X(coordinate_attention)      \
  X(triplet_attention)         \
  X(depthwise3x3)              \
  X(depthwise3x3_backward)     \
  X(norm_clamp)                \
  X(norm_clamp_backward)       \
  X(network_layout)            \
  X(run_network)               \
  X(thin_conv)                 \
  X(thin_conv_filter_gradient) \
  X(to_tiles)                  \
  X(from_tiles)
#define USVS_CUDA_KERNELS(X)   \
  USVS_KERNELS(X)              \
  X(shuffle_spatial_attention) \
  X(gcsa)                      \
  X(mecs)                      \
  X(dense_layer)               \
  X(depthwise_layer)           \
  X(upsample)                  \
  X(hold_stream)

#define USVS_DECLARE(name) signature::name name;

// A whole network in inference on the CPU, from a table of nodes that usvs_ext/engines/native/
// makes.
//
// Each node makes one map, a row at a time, from rows of earlier nodes. A row is float32 pixels of
// `pitch` channels, with `margin` pixels of zeros at each end. A *stored* node keeps all its rows,
// and the threads share out the making of them. Any other keeps its last few rows for each thread,
// and makes one when a later node asks for it. So the wide maps inside a block never leave the
// cache.
#pragma once

#include "common/tensor.h"

namespace usvs {

// In the order of `Kind` in usvs_ext/engines/native/nodes.py.
enum class NodeKind : int32_t {
  image,
  constant,
  dense,
  depthwise,
  clamp,
  sigmoid,
  hardswish,
  add,       // the second input's height or width may be 1
  multiply,  // likewise
  join_channels,
  join_pixels,
  resize,
  sum_rows,
  sum_columns,
  statistics,  // three pixels: each channel's mean, max and median
  pixel,       // one pixel of a row: the one numbered `stride`
  scores,
};

constexpr int kMostInputs = 6;

// The fields of `NODE` in usvs_ext/engines/native/program.py. Offsets count 32-bit words.
struct Node {
  NodeKind kind;
  int32_t inputs[kMostInputs];  // numbers of nodes, and then -1
  int32_t height, width, channels, pitch, margin;
  int32_t kernel_height, kernel_width, stride, dilation;  // padded by its reach
  float low, high;                                        // a convolution's or a clamp's bounds
  float scale;      // a sum's factor, or the largest integer that a dense node's inputs become
  int32_t weights;  // offset
  int32_t stored, rows_kept;  // the rows are for each thread, whether stored or not
  int32_t memory;  // offset in each thread's part of `shared` if stored, and else of `own`
};

namespace signature {

// Writes two int32 values: the floats in a vector, and the dense weights in a 32-bit word.
using network_layout = void(const Context&, const Tensor& layout);

// nodes is int32 (nodes, fields), and the next three are float32 words. shared and own are
// (threads or more, words). Each part of shared has one band of every stored map, so that memory
// which is used again stays with one core. Each part of own starts with room for one node's inputs.
// image is contiguous float32 (1, 3, H, W), and scores (1, K, h, w).
using run_network = void(const Context&, const Tensor& nodes, const Tensor& weights,
                         const Tensor& shared, const Tensor& own, const Tensor& image,
                         const Tensor& scores);

}  // namespace signature
}  // namespace usvs

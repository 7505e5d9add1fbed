// A network's layers in inference, each with what follows it in the same launch. CUDA only.
#pragma once

#include <array>

#include "common/tensor.h"

namespace usvs {

// A convolution's sides are odd, and it is padded by its reach, so that stride 1 keeps the size.
struct LayerSettings {
  int stride, dilation;
  float low, high;  // the clamp after the bias, which lets NaN through
  int sigmoid;      // whether one follows the clamp
  int groups;       // of a channel shuffle of the result, before the addend is added
};

// Two factors, then an addend. Each is absent, or has the result's shape and type.
using LayerOperands = std::array<Tensor, 3>;

namespace signature {

// A dense convolution with any strides, on tensor cores. The bias may be absent. Not for float64;
// float32 keeps its precision.
using dense_layer = void(const Context&, const Tensor& x, const Tensor& weight, const Tensor& bias,
                         const LayerSettings&, const LayerOperands&, const Tensor& out);

// The two below take float16 whose channels lie side by side, in aligned eights.

// A depthwise 3x3 and its clamp. weight is (1, C, 3, 3) and bias (1, C).
using depthwise_layer = void(const Context&, const Tensor& x, const Tensor& weight,
                             const Tensor& bias, const LayerSettings&, const Tensor& out);

// Bilinear resizing to the size of `out`, with pixel centres aligned.
using upsample = void(const Context&, const Tensor& x, const Tensor& out);

}  // namespace signature
}  // namespace usvs

// GCSA's channel shuffle and gates. With G groups, channel G*j + g of a shuffled tensor is
// channel g*C/G + j of the original, so that shuffling by C/G groups undoes it.
#pragma once

#include <array>

#include "common/tensor.h"

namespace usvs {

template <class Int>
USVS_HD Int shuffle_source(Int channel, Int channels, Int groups) {
  return channel % groups * (channels / groups) + channel / groups;
}

// The weight and bias of each of the MLP's two layers. Then for each 7x7 its weight and bias, and
// its BatchNorm's mean, variance, weight and bias, which are absent if that has been folded in.
constexpr int kTensorsOfConvolution = 6;
using GcsaLayers = std::array<Tensor, 4 + 2 * kTensorsOfConvolution>;

namespace signature {

using channel_shuffle = void(const Context&, const Tensor& x, int64_t groups, const Tensor& out);

// out = shuffle(x * sigmoid(logits)). With one group it is a plain gate.
using shuffle_gate = void(const Context&, const Tensor& x, const Tensor& logits, int64_t groups,
                          const Tensor& out);

using shuffle_gate_backward = void(const Context&, const Tensor& grad, const Tensor& x,
                                   const Tensor& logits, int64_t groups, const Tensor& grad_x,
                                   const Tensor& grad_logits);

// s * sigmoid(conv(relu(conv(s)))) for s = shuffle(x), on CUDA. Not for float64.
using shuffle_spatial_attention = void(const Context&, const Tensor& x, const Tensor& weight1,
                                       const Tensor& bias1, const Tensor& weight2,
                                       const Tensor& bias2, int64_t groups, const Tensor& out);

// The whole of GCSA in inference, on CUDA. Not for float64.
using gcsa = void(const Context&, const Tensor& x, const GcsaLayers& layers, int64_t groups,
                  double epsilon, const Tensor& out);

}  // namespace signature
}  // namespace usvs

// GCSA's channel shuffle and gates. With G groups, channel G*j + g of a shuffled tensor is
// channel g*C/G + j of the original, so that shuffling by C/G groups undoes it.
#pragma once

#include "common/tensor.h"

namespace usvs {

template <class Int>
USVS_HD Int shuffle_source(Int channel, Int channels, Int groups) {
  return channel % groups * (channels / groups) + channel / groups;
}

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

}  // namespace signature
}  // namespace usvs

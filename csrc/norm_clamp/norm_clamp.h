// BatchNorm on batch statistics, with the clamp that follows it (ReLU, ReLU6 or none).
// Maps are dense channels-last float32, and each list has one contiguous value for each channel.
#pragma once

#include "common/tensor.h"

namespace usvs {

struct NormSettings {
  float epsilon, low, high;
};

namespace signature {

// The variance is the biased one.
using norm_clamp = void(const Context&, const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const NormSettings&, const Tensor& out, const Tensor& mean,
                        const Tensor& variance);

using norm_clamp_backward = void(const Context&, const Tensor& grad, const Tensor& x,
                                 const Tensor& weight, const Tensor& bias, const Tensor& mean,
                                 const Tensor& variance, const NormSettings&, const Tensor& grad_x,
                                 const Tensor& grad_weight, const Tensor& grad_bias);

}  // namespace signature
}  // namespace usvs

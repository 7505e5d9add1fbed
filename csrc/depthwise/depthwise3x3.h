// A depthwise 3x3 convolution, padded by its dilation. Maps are dense channels-last float32.
#pragma once

#include "common/tensor.h"

namespace usvs::signature {

// weight is (C, 1, 3, 3) and bias (C).
using depthwise3x3 = void(const Context&, const Tensor& x, const Tensor& weight, const Tensor& bias,
                          int stride, int dilation, const Tensor& out);

// grad_filters is (parts, 10, C): the nine taps, then the bias, for the caller to sum.
using depthwise3x3_backward = void(const Context&, const Tensor& grad, const Tensor& x,
                                   const Tensor& weight, int stride, int dilation,
                                   const Tensor& grad_x, const Tensor& grad_filters);

}  // namespace usvs::signature

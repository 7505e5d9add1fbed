// Mean, max and lower median of each plane. A NaN in a plane makes all three NaN.
#pragma once

#include "common/tensor.h"

namespace usvs::signature {

// x is (N, C, H, W) with at least one pixel; the results are (N, C, 1, 1) of the same type.
using median_pool = void(const Context&, const Tensor& x, const Tensor& mean, const Tensor& max,
                         const Tensor& median);

// The gradient of max and of median is shared evenly among the cells equal to it.
using median_pool_backward = void(const Context&, const Tensor& x, const Tensor& max,
                                  const Tensor& median, const Tensor& grad_mean,
                                  const Tensor& grad_max, const Tensor& grad_median,
                                  const Tensor& grad_x);

}  // namespace usvs::signature

// MECS's spatial half: a depthwise 5x5, then a depthwise cross of a 21-cell row and column.
#pragma once

#include "common/tensor.h"

namespace usvs {

// The columns of `filters`, which has one row for each channel.
namespace cross_filters {
constexpr int kSide = 5, kArm = 21;
constexpr int kSquare = 0, kSquareBias = kSide * kSide;
constexpr int kCross = kSquareBias + 1, kCrossBias = kCross + 2 * kArm;  // row, then column
constexpr int kCount = kCrossBias + 1;
}  // namespace cross_filters

namespace signature {

// filters is (1, C, kCount), of x's type. On CUDA it may instead have filters for each image.
using depthwise_cross = void(const Context&, const Tensor& x, const Tensor& filters,
                             const Tensor& out);

// grad_filters is (N, C, kCount), in the type of computation, for the caller to sum over N.
using depthwise_cross_backward = void(const Context&, const Tensor& grad, const Tensor& x,
                                      const Tensor& filters, const Tensor& grad_x,
                                      const Tensor& grad_filters);

}  // namespace signature
}  // namespace usvs

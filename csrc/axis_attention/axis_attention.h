// The two halves of triplet and coordinate attention: statistics over each of the axes C, H and W,
// and gates that are constant along them.
//
// A side tensor belongs to one axis, and has the other two: (N, depth, H, W), (N, depth, C, W) or
// (N, depth, C, H). A depth of 0 leaves that axis out.
#pragma once

#include <array>

#include "common/tensor.h"

namespace usvs {

using Sides = std::array<Tensor, 3>;
using CoordinateLayers = std::array<Tensor, 10>;
using TripletLayers = std::array<Tensor, 15>;

namespace signature {

// A depth of 1 asks for the mean, and 2 for the max and then the mean. Where the mean is NaN,
// so is the max.
using axis_pool = void(const Context&, const Tensor& x, const Sides& pooled);

// The gradient of a max is shared evenly among the cells equal to it. With `add`, the result is
// added to what grad_x holds.
using axis_pool_backward = void(const Context&, const Tensor& x, const Sides& pooled,
                                const Sides& grad_pooled, bool add, const Tensor& grad_x);

// Multiplies x by the gates' product, or by the mean of all three. Gates have a depth of 1.
using axis_gate = void(const Context&, const Tensor& x, const Sides& gates, bool product,
                       const Tensor& out);

using axis_gate_backward = void(const Context&, const Tensor& grad, const Tensor& x,
                                const Sides& gates, bool product, const Tensor& grad_x,
                                const Sides& grad_gates);

// The whole of coordinate attention in inference. `layers` has, in order: the first 1x1's weight
// and bias; BatchNorm's mean, variance, weight and bias; and the weight and bias for rows, then for
// columns. All are float32.
using coordinate_attention = void(const Context&, const Tensor& x, const CoordinateLayers& layers,
                                  double epsilon, const Tensor& out);

// The same for triplet attention. `layers` has, for each of the axes, the 7x7's weight, and
// BatchNorm's mean, variance, weight and bias.
using triplet_attention = void(const Context&, const Tensor& x, const TripletLayers& layers,
                               double epsilon, const Tensor& out);

}  // namespace signature
}  // namespace usvs

// The whole of MECS in inference, in four launches. CUDA only.
#pragma once

#include <array>

#include "common/tensor.h"

namespace usvs {

// A weight and then a bias for each of: the gate's two 1x1s, the 5x5, the six strips, a row before
// each column, and the last 1x1. All have the type of x, which is not float64.
using MecsLayers = std::array<Tensor, 20>;

constexpr int kMostMecsHidden = 256;  // channels between the gate's 1x1s

namespace signature {

using mecs = void(const Context&, const Tensor& x, const MecsLayers& layers, const Tensor& out);

}  // namespace signature
}  // namespace usvs

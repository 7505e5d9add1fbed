// Resizing a camera frame to a network's input. It is bilinear with antialiasing: the triangle
// filter widens with the reduction, so that every pixel of a large frame counts.
#pragma once

#include <array>
#include <cmath>

#include "common/tensor.h"

namespace usvs {

using Levels = std::array<double, 6>;  // each channel's gain, then each one's offset

// The source positions that one output position blends. Their weights have yet to be normalised.
template <class Real>
struct Triangle {
  int first, taps;
  Real centre, reach;

  USVS_HD Triangle(int position, int from, int to) {
    const Real scale = Real(from) / to;
    reach = greater(scale, Real(1));
    centre = (position + Real(0.5)) * scale - Real(0.5);
    taps = from == to ? 1 : lesser<int>(from, std::ceil(2 * reach));
    first = greater(0, lesser<int>(std::floor(centre - reach) + 1, from - taps));
  }

  USVS_HD Real weight(int tap) const {
    return greater(Real(0), reach - std::abs(first + tap - centre));
  }
};

namespace signature {

// frame is uint8 (1, 3, H, W), contiguous in channels-last order. image is (1, 3, h, w): contiguous
// float32 on the CPU, and any float with any strides on CUDA.
using resize_frame = void(const Context&, const Tensor& frame, const Levels& levels,
                          const Tensor& image);

}  // namespace signature
}  // namespace usvs

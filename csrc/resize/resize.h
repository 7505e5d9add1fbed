// Resizing a camera frame to a network's input, for engines that have no torch to do it.
#pragma once

#include "common/tensor.h"

namespace usvs::signature {

// frame is uint8 (1, 3, H, W), contiguous in channels-last order. levels is contiguous float32
// (2, 3): each channel's gain, then its offset. image is contiguous float32 (1, 3, h, w).
using resize_frame = void(const Context&, const Tensor& frame, const Tensor& levels,
                          const Tensor& image);

}  // namespace usvs::signature

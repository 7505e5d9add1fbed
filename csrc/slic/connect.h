// SLIC's last step on the CPU.
#pragma once

#include "common/parallel.h"
#include "common/simd.h"
#include "slic/slic.h"

namespace usvs::USVS_ISA {

// Turns each pixel's cell number in `labels` into its final label (step 3 in slic.h).
void connect(const Context& context, const slic_math::Grid& grid, const slic_math::Point* centres,
             int32_t* labels);

}  // namespace usvs::USVS_ISA

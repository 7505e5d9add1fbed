// Keeping a CUDA stream busy, so that launches queue up behind and can be timed without the host's
// share of their cost.
#pragma once

#include "common/tensor.h"

namespace usvs::signature {

using hold_stream = void(const Context&, int64_t cycles);

}  // namespace usvs::signature

// One thread that watches the clock.
#include "common/cuda.cuh"
#include "common/hold.h"

namespace usvs::cuda {

static __global__ void spin(int64_t cycles) {
  for (const int64_t start = clock64(); clock64() - start < cycles;) {
  }
}

void hold_stream(const Context& context, int64_t cycles) {
  Device(context).launch(spin, 1, 1, cycles);
}

}  // namespace usvs::cuda

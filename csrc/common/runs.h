// Comparing rows of labels 64 at a time.
#pragma once

#include "common/simd.h"

namespace usvs::USVS_ISA {

// Bit i is set where a[i] differs from b[i], for i below 64 and below `count`.
template <class T>
USVS_INLINE uint64_t differences(const T* a, const T* b, int64_t count) {
  uint64_t bits = 0;
  if (count >= 64) {
    USVS_UNROLL
    for (int i = 0; i < 64; i += kLanesOf<T>) bits |= lane_bits(load(a + i) != load(b + i)) << i;
  } else {
    for (int i = 0; i < count; ++i) bits |= uint64_t{a[i] != b[i]} << i;
  }
  return bits;
}

// Bit i is set where row[x + i] starts a run of equal values.
template <class T>
USVS_INLINE uint64_t run_starts(const T* row, int64_t x, int64_t width) {
  if (x == 0) return differences(row + 1, row, width - 1) << 1 | 1;
  return differences(row + x, row + x - 1, width - x);
}

}  // namespace usvs::USVS_ISA

// csrc/common/tensor_cores.cuh, worked out in plain arithmetic from the layout that it states.
#pragma once

#include "common/cuda.cuh"

namespace usvs::cuda {

constexpr unsigned kKeptByTf32 = 0xffffe000;

inline float round_to_tf32(float value) {
  if (!std::isfinite(value)) return value;
  return __uint_as_float((__float_as_uint(value) + 0x1000) & kKeptByTf32);
}

template <class T>
__attribute__((no_sanitize("address", "undefined"))) void multiply_add(float (&sums)[4],
                                                                       uint2 upper, uint2 lower,
                                                                       uint2 column) {
  constexpr int kOwn = sizeof(uint2) / sizeof(T), kDepth = 4 * kOwn;
  struct Operands {
    float rows[16][kDepth], columns[8][kDepth];
  };
  // A lane may post its next operands while others still read these.
  static Operands posted[kWarp][2];
  static bool turns[kWarp * kWarp];
  Operands& shared = posted[warp()][turns[threadIdx.x] ^= 1];

  const int group = lane() / 4, member = lane() % 4;
  const auto post = [member](uint2 bits, float* line) {
    if (std::is_same_v<T, float>) bits = {bits.x & kKeptByTf32, bits.y & kKeptByTf32};
    T values[kOwn];
    std::memcpy(static_cast<void*>(values), &bits, sizeof(bits));
    for (int i = 0; i < kOwn; ++i) line[member * kOwn + i] = values[i];
  };
  post(upper, shared.rows[group]);
  post(lower, shared.rows[group + 8]);
  post(column, shared.columns[group]);
  shim::exchange(kAllLanes, 0);
  for (int i = 0; i < 4; ++i) {
    const float *left = shared.rows[group + i / 2 * 8], *right = shared.columns[2 * member + i % 2];
    float sum = sums[i];
    for (int k = 0; k < kDepth; ++k) sum += left[k] * right[k];
    sums[i] = sum;
  }
}

}  // namespace usvs::cuda

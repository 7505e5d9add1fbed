// The tensor cores' instructions, and the only inline PTX. The emulator has its own copy.
//
// A warp multiplies 16 rows by 8 columns, each 32 bytes deep: 16 halves, or 8 floats taken as TF32.
// Lane 4g + t brings 8 bytes of rows g and g + 8 and of column g. They may be any 8, as long as
// each t takes the same depths from all three. It gets columns 2t and 2t + 1 of row g, then of row
// g + 8.
#pragma once

#include "common/cuda.cuh"

namespace usvs::cuda {

// To the nearest TF32, where the tensor cores would just drop the low bits.
USVS_DEVICE float round_to_tf32(float value) {
#if __CUDA_ARCH__ >= 800
  unsigned bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
  value = __uint_as_float(bits);
#endif
  return value;
}

#define USVS_MMA(form)                                                                      \
  asm volatile(                                                                             \
      "mma.sync.aligned." form ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                          \
      : "r"(upper.x), "r"(lower.x), "r"(upper.y), "r"(lower.y), "r"(column.x), "r"(column.y))

// Does nothing on a GPU that is too old for T: launchers call require_tensor_cores() first.
template <class T>
USVS_DEVICE void multiply_add(float (&sums)[4], uint2 upper, uint2 lower, uint2 column) {
#if __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<T, float>) USVS_MMA("m16n8k8.row.col.f32.tf32.tf32");
  if constexpr (std::is_same_v<T, __half>) USVS_MMA("m16n8k16.row.col.f32.f16.f16");
  if constexpr (std::is_same_v<T, __nv_bfloat16>) USVS_MMA("m16n8k16.row.col.f32.bf16.bf16");
#elif __CUDA_ARCH__ >= 750
  const auto half_depth = [&sums](unsigned from_upper, unsigned from_lower, unsigned from_column) {
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
        " {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(from_upper), "r"(from_lower), "r"(from_column));
  };
  half_depth(upper.x, lower.x, column.x);
  half_depth(upper.y, lower.y, column.y);
#endif
}

#undef USVS_MMA

}  // namespace usvs::cuda

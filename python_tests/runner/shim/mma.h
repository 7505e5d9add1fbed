// WMMA with its documented rules enforced: the whole warp calls with the same arguments, pointers
// are aligned to 32 bytes, and rows to 16. Fragments have no `x`, so a kernel that looked inside
// one would not compile. Each lane works out a 2x4 patch of the product.
#pragma once

#include "common/half.h"
#include "cuda_runtime.h"

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
namespace precision {
struct tf32;
}
enum layout_t { mem_row_major };

inline float __float_to_tf32(float value) {
  if (!std::isfinite(value)) return value;
  return usvs::bit_cast<float>((usvs::bit_cast<uint32_t>(value) + 0x1000) & ~0x1fffu);
}

template <class Use, int M, int N, int K, class T, class Layout = void>
struct fragment {
  static_assert(M == 16 && N == 16);
  static constexpr int kLines = std::is_same_v<Use, matrix_b> ? 4 : 2;
  float hidden[kLines][std::is_same_v<Use, accumulator> ? 4 : K];
};

inline void meet(const void* pointer, size_t row_bytes) {
  const uint64_t address = reinterpret_cast<uintptr_t>(pointer);
  if (address % 32 || row_bytes % 16) shim::fail("a WMMA operand is not aligned");
  if (shim::exchange(~0u, address)[0] != address) shim::fail("lanes disagree on a WMMA operand");
}

template <class Sums>
void fill_fragment(Sums& sums, float value) {
  for (int i = 0; i < 8; ++i) sums.hidden[i / 4][i % 4] = value;
}

template <class Use, int K, class T, class Layout, class Stored>
void load_matrix_sync(fragment<Use, 16, 16, K, T, Layout>& f, const Stored* from, unsigned pitch) {
  constexpr bool is_a = std::is_same_v<Use, matrix_a>, tf32 = std::is_same_v<T, precision::tf32>;
  static_assert(std::is_same_v<Layout, std::conditional_t<is_a, row_major, col_major>>);
  static_assert(K == (tf32 ? 8 : 16) && std::is_same_v<Stored, std::conditional_t<tf32, float, T>>);
  meet(from, pitch * sizeof(Stored));
  const int first = is_a ? shim::lane() / 4 * 2 : shim::lane() % 4 * 4;
  for (int line = 0; line < f.kLines; ++line) {
    Stored values[K];
    std::memcpy(values, from + (first + line) * pitch, sizeof(values));
    [&]() __attribute__((no_sanitize("address", "undefined"))) {
      for (int k = 0; k < K; ++k) f.hidden[line][k] = values[k];
    }();
    if (tf32 && usvs::bit_cast<uint32_t>(__float_to_tf32(values[0])) !=
                    usvs::bit_cast<uint32_t>(f.hidden[line][0])) {
      shim::fail("a TF32 operand was not rounded");
    }
  }
}

template <class Sums, class A, class B>
__attribute__((no_sanitize("address", "undefined"))) void mma_sync(Sums& to, const A& a, const B& b,
                                                                   const Sums& from) {
  meet(nullptr, 0);
  for (int i = 0; i < 8; ++i) {
    float sum = from.hidden[i / 4][i % 4];
    for (size_t k = 0; k < std::size(a.hidden[0]); ++k)
      sum += a.hidden[i / 4][k] * b.hidden[i % 4][k];
    to.hidden[i / 4][i % 4] = sum;
  }
}

template <class Sums>
void store_matrix_sync(float* to, const Sums& sums, unsigned pitch, layout_t) {
  meet(to, pitch * sizeof(float));
  to += shim::lane() / 4 * 2 * pitch + shim::lane() % 4 * 4;
  for (int i = 0; i < 8; ++i) to[i / 4 * pitch + i % 4] = sums.hidden[i / 4][i % 4];
}

}  // namespace nvcuda::wmma

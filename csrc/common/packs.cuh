// A few neighbouring channels of one pixel, moved by one wide access where memory allows it.
#pragma once

#include <cstring>

#include "common/cuda.cuh"

namespace usvs::cuda {

constexpr int kPackBytes = 16;

template <class T, int kCount = kPackBytes / sizeof(T)>
struct alignas(kPackBytes) Pack {
  static constexpr int size = kCount;
  T values[kCount];

  static USVS_DEVICE Pack zeros() {
    Pack pack;
#pragma unroll
    for (int i = 0; i < kCount; ++i) pack.values[i] = T(0.f);
    return pack;
  }

  // `first` must be aligned, with the other values straight after it.
  static USVS_DEVICE Pack load(const T* first) {
    Pack pack;
#pragma unroll
    for (size_t i = 0; i < sizeof(Pack) / kPackBytes; ++i) {
      const uint4 bits = reinterpret_cast<const uint4*>(first)[i];
      memcpy(reinterpret_cast<char*>(&pack) + i * kPackBytes, &bits, kPackBytes);
    }
    return pack;
  }

  USVS_DEVICE void store(T* first) const {
#pragma unroll
    for (size_t i = 0; i < sizeof(Pack) / kPackBytes; ++i) {
      uint4 bits;
      memcpy(&bits, reinterpret_cast<const char*>(this) + i * kPackBytes, kPackBytes);
      reinterpret_cast<uint4*>(first)[i] = bits;
    }
  }

  // From any memory: `count` values that are `step` apart, and then zeros.
  static USVS_DEVICE Pack gather(const T* first, int64_t step, int count) {
    if (is_whole(first, step, count)) return load(first);
    Pack pack;
#pragma unroll
    for (int i = 0; i < kCount; ++i) pack.values[i] = i < count ? first[i * step] : T(0.f);
    return pack;
  }

  USVS_DEVICE void scatter(T* first, int64_t step, int count) const {
    if (is_whole(first, step, count)) return store(first);
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (i < count) first[i * step] = values[i];
    }
  }

  // Eight of its bytes, as the tensor cores take them.
  USVS_DEVICE uint2 operand(int index) const {
    uint2 bits;
    memcpy(&bits, reinterpret_cast<const char*>(this) + index * sizeof(bits), sizeof(bits));
    return bits;
  }

 private:
  static USVS_DEVICE bool is_whole(const T* first, int64_t step, int count) {
    return step == 1 && count >= kCount && reinterpret_cast<uintptr_t>(first) % kPackBytes == 0;
  }
};

// Whether every pixel's channels are a whole number of packs that load() and store() can move.
inline bool is_packed(const Tensor& t) {
  const auto fits = [&t](int64_t values) { return values * size_of(t.dtype) % kPackBytes == 0; };
  return t.sc == 1 && fits(t.c) && reinterpret_cast<uintptr_t>(t.data) % kPackBytes == 0 &&
         (t.n == 1 || fits(t.sn)) && (t.h == 1 || fits(t.sh)) && (t.w == 1 || fits(t.sw));
}

}  // namespace usvs::cuda

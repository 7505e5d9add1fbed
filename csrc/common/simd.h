// Vectors as wide as the instruction set being compiled (USVS_ISA names its namespace).
// Kernels use the compiler's vector operators; the few things that those lack are here.
#pragma once

#include <type_traits>
#include <utility>

#include "common/half.h"
#include "common/tensor.h"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#else
#error "usvs-ext supports x86-64 and 64-bit Arm"
#endif

#define USVS_LAMBDA_INLINE __attribute__((always_inline))
#define USVS_INLINE inline USVS_LAMBDA_INLINE
#define USVS_FLATTEN __attribute__((flatten))  // inlines all that a hot loop calls
#define USVS_UNROLL _Pragma("GCC unroll 32")

namespace usvs::USVS_ISA {

#if defined(__AVX512BW__)
constexpr int kBytes = 64;
#define USVS_X86(name) _mm512_##name
using Register = __m512i;
#elif defined(__AVX2__)
constexpr int kBytes = 32;
#define USVS_X86(name) _mm256_##name
using Register = __m256i;
#elif defined(__x86_64__)
constexpr int kBytes = 16;
#define USVS_X86(name) _mm_##name
using Register = __m128i;
#else
constexpr int kBytes = 16;
#endif

template <class T>
constexpr int kLanesOf = kBytes / sizeof(T);
constexpr int kLanes = kLanesOf<float>;

template <class T, int N>
struct VectorType {
  typedef T type __attribute__((vector_size(N * sizeof(T))));
};
template <class T, int N = kLanesOf<T>>
using Vec = typename VectorType<T, N>::type;

// The integer as wide as a float type, which is what comparing its vectors gives.
template <class Real>
using IntLike = std::conditional_t<sizeof(Real) == 8, int64_t, int32_t>;

using Floats = Vec<float>;
using Ints = Vec<int32_t>;
using Shorts = Vec<int16_t>;
using Bytes = Vec<int8_t>;

template <class T>
USVS_INLINE Vec<T> splat(T value) {
  return value - Vec<T>{};
}

template <class T>
USVS_INLINE Vec<T> load(const T* from) {
  Vec<T> v;
  std::memcpy(&v, from, sizeof(v));
  return v;
}

template <class T>
USVS_INLINE void store(T* to, Vec<T> v) {
  // Unlike memcpy this can only change a T, so loops needn't load their pointers again after it.
  typedef T Unaligned __attribute__((vector_size(kBytes), aligned(alignof(T))));
  *reinterpret_cast<Unaligned*>(to) = v;
}

template <class V>
constexpr int kCountOf = sizeof(V) / sizeof(V{}[0]);

template <class V, int... I>
constexpr auto lane_numbers(std::integer_sequence<int, I...>) {
  return decltype(V{} < V{}){I...};
}

// 0, 1, 2 and so on. Shuffles are worked out from this, as the compiler then sees constants.
template <class V>
constexpr auto kLaneNumbers = lane_numbers<V>(std::make_integer_sequence<int, kCountOf<V>>{});

// The first `count` values (any number), with `fill` in the other lanes. Where there are masked
// moves they are used: a vector that is put together lane by lane stalls its next reader.
template <class T>
USVS_INLINE Vec<T> load_some(const T* from, int64_t count, T fill = 0) {
  if (count >= kLanesOf<T>) return load(from);
  Vec<T> v = splat(fill);
  if constexpr (sizeof(T) == 4) {
#if defined(__AVX512BW__)
    return Vec<T>(_mm512_mask_loadu_epi32(Register(v), (1 << greater<int>(count, 0)) - 1, from));
#elif defined(__AVX2__)
    const Ints wanted = kLaneNumbers<Ints> < int(count);
    const Register some = _mm256_maskload_epi32((const int*)from, Register(wanted));
    return wanted ? Vec<T>(some) : v;
#endif
  }
  for (int i = 0; i < count; ++i) v[i] = from[i];
  return v;
}

template <class T>
USVS_INLINE void store_some(T* to, Vec<T> v, int64_t count) {
  if (count >= kLanesOf<T>) return store(to, v);
  if constexpr (sizeof(T) == 4) {
#if defined(__AVX512BW__)
    return _mm512_mask_storeu_epi32(to, (1 << greater<int>(count, 0)) - 1, Register(v));
#elif defined(__AVX2__)
    return _mm256_maskstore_epi32((int*)to, Register(kLaneNumbers<Ints> < int(count)), Register(v));
#endif
  }
  for (int i = 0; i < count; ++i) to[i] = v[i];
}

// Calls visit(at, left) for each vector of `count` values. Only the last can have fewer left than
// a vector holds, and the compiler knows that of the others.
template <class T, class F>
USVS_INLINE void for_vectors(int64_t count, F visit) {
  int64_t at = 0;
  for (; at + kLanesOf<T> <= count; at += kLanesOf<T>) visit(at, int64_t{kLanesOf<T>});
  if (at < count) visit(at, count - at);
}

USVS_INLINE Floats load(const BFloat16* from) {
  Vec<uint16_t, kLanes> bits;
  std::memcpy(&bits, from, sizeof(bits));
  return Floats(__builtin_convertvector(bits, Vec<uint32_t>) << 16);
}

USVS_INLINE void store(BFloat16* to, Floats v) {
  using Narrow = Vec<uint16_t, kLanes>;
  const Narrow bits = __builtin_convertvector(round_to_bfloat16(Vec<uint32_t>(v)), Narrow);
  std::memcpy(static_cast<void*>(to), &bits, sizeof(bits));
}

USVS_INLINE Floats load(const Half* from) {
#if defined(__AVX512BW__)
  return _mm512_cvtph_ps(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
#elif defined(__AVX2__)
  return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
#elif defined(__aarch64__)
  return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(&from->bits)));
#else
  return Floats{from[0], from[1], from[2], from[3]};
#endif
}

USVS_INLINE void store(Half* to, Floats v) {
#if defined(__AVX512BW__)
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm512_cvtps_ph(v, 0));
#elif defined(__AVX2__)
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm256_cvtps_ph(v, 0));
#elif defined(__aarch64__)
  vst1_u16(&to->bits, vreinterpret_u16_f16(vcvt_f16_f32(v)));
#else
  for (int i = 0; i < kLanes; ++i) to[i] = v[i];
#endif
}

// Bit i is set where lane i of a comparison's result is true.
USVS_INLINE uint64_t lane_bits(Ints truth) {
#if defined(__AVX512BW__)
  return _mm512_movepi32_mask(Register(truth));
#elif defined(__x86_64__)
  return USVS_X86(movemask_ps)(Floats(truth));
#else
  return vaddvq_s32(truth & Ints{1, 2, 4, 8});
#endif
}

USVS_INLINE uint64_t lane_bits(Bytes truth) {
#if defined(__AVX512BW__)
  return _mm512_movepi8_mask(Register(truth));
#elif defined(__x86_64__)
  return uint32_t(USVS_X86(movemask_epi8)(Register(truth)));
#else
  const Bytes weights{1, 2, 4, 8, 16, 32, 64, -128, 1, 2, 4, 8, 16, 32, 64, -128};
  const uint8x16_t bits = uint8x16_t(truth & weights);
  return vaddv_u8(vget_low_u8(bits)) | vaddv_u8(vget_high_u8(bits)) << 8;
#endif
}

// Four vectors of ints as one of bytes, saturated and in order.
USVS_INLINE Bytes narrow(Ints a, Ints b, Ints c, Ints d) {
#if defined(__x86_64__)
  const Register low = USVS_X86(packs_epi32)(Register(a), Register(b));
  const Register high = USVS_X86(packs_epi32)(Register(c), Register(d));
  const Ints packed = Ints(USVS_X86(packs_epi16)(low, high));
  // Packing works within each 128 bits, so wider registers end up interleaved.
  const Ints order = kLaneNumbers<Ints> % (kLanes / 4) * 4 + kLaneNumbers<Ints> / (kLanes / 4);
  return Bytes(__builtin_shuffle(packed, order));
#else
  const int16x8_t low = vqmovn_high_s32(vqmovn_s32(a), b), high = vqmovn_high_s32(vqmovn_s32(c), d);
  return vqmovn_high_s16(vqmovn_s16(low), high);
#endif
}

// Each 32-bit lane holds two int16 values; gives the sum of their products with the other's.
USVS_INLINE Ints multiply_pairs(Shorts a, Shorts b) {
#if defined(__x86_64__)
  return Ints(USVS_X86(madd_epi16)(Register(a), Register(b)));
#else
  return vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
#endif
}

USVS_INLINE Ints square_pairs(Shorts v) { return multiply_pairs(v, v); }

#if defined(__x86_64__)
// Two vectors of floats as one of int16, rounded, saturated and in order.
USVS_INLINE Shorts round_to_shorts(Floats a, Floats b) {
  using Longs = Vec<int64_t>;
  constexpr int kHalf = kLanesOf<int64_t> / 2;
  const Longs packed =
      Longs(USVS_X86(packs_epi32)(USVS_X86(cvtps_epi32)(a), USVS_X86(cvtps_epi32)(b)));
  return Shorts(
      __builtin_shuffle(packed, kLaneNumbers<Longs> % kHalf * 2 + kLaneNumbers<Longs> / kHalf));
}
#endif

// Makes GCC work a value out here, once. It would otherwise put off a chain of additions until it
// ran out of registers, or read the same memory again for each use.
template <class V>
USVS_INLINE void keep_in_register(V& v) {
#if defined(__x86_64__)
  asm("" : "+v"(v));
#endif
}

// Folds the lanes together pairwise with `combine`.
template <class V, class F, int Step = kCountOf<V> / 2>
USVS_INLINE auto reduce(V v, F combine) {
  v = combine(v, __builtin_shuffle(v, kLaneNumbers<V> ^ Step));
  if constexpr (Step > 1) return reduce<V, F, Step / 2>(v, combine);
  return v[0];
}

template <class V>
USVS_INLINE auto sum_lanes(V v) {
  return reduce(v, [](V a, V b) { return a + b; });
}

template <class V>
USVS_INLINE auto max_lane(V v) {
  return reduce(v, [](V a, V b) { return a > b ? a : b; });
}

// The sum of the lanes, read as unsigned.
USVS_INLINE int64_t sum_bytes(Bytes v) {
#if defined(__x86_64__)
  return sum_lanes(Vec<int64_t>(USVS_X86(sad_epu8)(Register(v), Register{})));
#else
  return vaddlvq_u8(uint8x16_t(v));
#endif
}

// Each stage has one-instruction shuffles: it interleaves within 128 bits, or swaps larger blocks.
template <class V, int N, int Step = N / 2>
USVS_INLINE void transpose(V (&rows)[N]) {
  constexpr int kPart = N * 16 / sizeof(V);
  const auto lane = kLaneNumbers<V>;
  const auto low = Step < kPart ? lane % 2 * N + lane / kPart * kPart + lane % kPart / 2
                                : lane + (lane & Step) / Step * (N - Step);
  const auto high = low + (Step < kPart ? kPart / 2 : Step);
  USVS_UNROLL
  for (int i = 0; i < N; ++i) {
    if (i & Step) continue;
    const V a = rows[i], b = rows[i + Step];
    rows[i] = __builtin_shuffle(a, b, low);
    rows[i + Step] = __builtin_shuffle(a, b, high);
  }
  if constexpr (Step > 1) transpose<V, N, Step / 2>(rows);
}

// Calls `visit` with the place of each set bit, lowest first.
template <class F>
USVS_INLINE void for_each_bit(uint64_t bits, F visit) {
  for (; bits; bits &= bits - 1) visit(__builtin_ctzll(bits));
}

}  // namespace usvs::USVS_ISA

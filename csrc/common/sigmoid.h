// The logistic function on vectors, to a few units in the last place.
#pragma once

#include "common/simd.h"

namespace usvs::USVS_ISA {

USVS_INLINE Floats sigmoid(Floats x) {
  // exp(t) = 2^k * exp(r), with |r| <= ln(2) / 2. The bounds keep 2^k normal and let NaN through.
  const Floats t = lesser(greater(-x, splat(-87.f)), splat(87.f));
  constexpr float kRound = 0x1.8p23f;
  const Floats rounded = t * 1.44269504f + kRound, k = rounded - kRound;
  const Floats r = (t - k * 0.693359375f) + k * 2.12194440e-4f;
  Floats series = splat(1.f / 5040);
  USVS_UNROLL
  for (const float term : {1.f / 720, 1.f / 120, 1.f / 24, 1.f / 6, 0.5f, 1.f, 1.f}) {
    series = series * r + term;
  }
  const Floats power = Floats((Vec<uint32_t>(rounded) + 127) << 23);
  return x < -87.f ? Floats{} : 1.f / (1.f + series * power);
}

USVS_INLINE Vec<double> sigmoid(Vec<double> x) {
  for (int i = 0; i < kLanesOf<double>; ++i) x[i] = 1 / (1 + std::exp(-x[i]));
  return x;
}

}  // namespace usvs::USVS_ISA

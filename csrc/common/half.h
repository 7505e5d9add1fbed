// The two 16-bit float formats on the host, rounding to nearest even.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

namespace usvs {

template <class To, class From>
inline To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof(to));
  return to;
}

// `Bits` is uint32_t or a vector of them, holding float32 patterns.
template <class Bits>
inline Bits round_to_bfloat16(Bits bits) {
  const Bits rounded = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
  return (bits & 0x7fffffff) > 0x7f800000 ? (bits >> 16) | 0x40 : rounded;
}

struct BFloat16 {
  uint16_t bits;

  BFloat16() = default;
  BFloat16(float value) : bits(round_to_bfloat16(bit_cast<uint32_t>(value))) {}
  operator float() const { return bit_cast<float>(uint32_t{bits} << 16); }
};

struct Half {
  uint16_t bits;

  Half() = default;

  Half(float value) {
    const uint32_t all = bit_cast<uint32_t>(value), size = all & 0x7fffffff;
    if (size >= 0x47800000) {
      bits = size > 0x7f800000 ? 0x7e00 : 0x7c00;
    } else if (size < 0x38800000) {
      // Next to 0.5 a float's last place is 2^-24, the step of a denormal half.
      bits = bit_cast<uint32_t>(std::fabs(value) + 0.5f) & 0x7ff;
    } else {
      bits = (size - 0x38000000 + 0xfff + ((size >> 13) & 1)) >> 13;
    }
    bits |= (all >> 16) & 0x8000;
  }

  operator float() const {
    const uint32_t size = bits & 0x7fff;
    const uint32_t rebias = size >= 0x7c00 ? 0x70000000 : 0x38000000;
    const float value = size < 0x400 ? size * 0x1p-24f : bit_cast<float>((size << 13) + rebias);
    return bits & 0x8000 ? -value : value;
  }
};

}  // namespace usvs

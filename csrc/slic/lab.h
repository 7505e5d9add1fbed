// sRGB to CIELAB (D65) by table, in integers, so that every device gets the same colour.
#pragma once

#include "common/tensor.h"

namespace usvs::slic_math {

// From the low end: L, a + 128 and b + 128 in quarter units, ten bits each, then a count of 1.
// Zero stands for a pixel outside the mask, which thereby adds nothing to any sum.
using Lab = uint32_t;

USVS_HD int lab_part(Lab color, int part) { return color >> (10 * part) & 1023; }

constexpr int kLevels = 4095;  // of X, Y and Z, each as a share of white's

struct LabTables {
  uint64_t xyz[3][256];         // what R, G and B add to X, Y and Z: 20 bits each, 4 of fraction
  uint16_t curve[kLevels + 1];  // 2000 times CIELAB's cube-root curve
};

// Newton's method from a nearby guess, as std::pow can't be used at compile time.
constexpr double root(double value, int degree, double guess, int steps) {
  for (int step = 0; step < steps; ++step) {
    const double power = degree == 3 ? guess * guess : guess * guess * guess * guess;
    guess -= (guess - value / power) / degree;
  }
  return guess;
}

constexpr LabTables make_lab_tables() {
  constexpr double kMatrix[3][3] = {{0.412453, 0.357580, 0.180423},
                                    {0.212671, 0.715160, 0.072169},
                                    {0.019334, 0.119193, 0.950227}};
  LabTables tables{};
  double fifth = 1, third = 1;
  for (int level = 255; level >= 0; --level) {
    const double coded = level / 255.0, base = (coded + 0.055) / 1.055;
    fifth = root(base * base, 5, fifth, 4);
    const double linear = coded > 0.04045 ? base * base * fifth : coded / 12.92;
    for (int axis = 0; axis < 3; ++axis) {
      const double white = kMatrix[axis][0] + kMatrix[axis][1] + kMatrix[axis][2];
      for (int channel = 0; channel < 3; ++channel) {
        // A third of a level's half is added to each, so that dropping the fraction rounds.
        const double share = linear * kMatrix[axis][channel] / white * kLevels * 16 + 8 / 3.0;
        tables.xyz[channel][level] |= uint64_t(share + 0.5) << (20 * axis);
      }
    }
  }
  for (int level = kLevels; level >= 0; --level) {
    const double t = double(level) / kLevels;
    third = t > 0.008856 ? root(t, 3, third, 3) : 7.787 * t + 16.0 / 116;
    tables.curve[level] = uint16_t(2000 * third + 0.5);
  }
  return tables;
}

USVS_HD Lab to_lab(const LabTables& tables, uint8_t red, uint8_t green, uint8_t blue) {
  const uint64_t xyz = tables.xyz[0][red] + tables.xyz[1][green] + tables.xyz[2][blue];
  const uint32_t fx = tables.curve[xyz >> 4 & kLevels], fy = tables.curve[xyz >> 24 & kLevels];
  const uint32_t fz = tables.curve[xyz >> 44];
  // L = 116 fy - 16, a = 500 (fx - fy), b = 200 (fy - fz)
  const uint32_t l = (fy * 15204 - (64 << 16) + (1 << 15)) >> 16;
  const uint32_t b = ((fy - fz) * 26214 + (512 << 16) + (1 << 15)) >> 16;
  return l | (fx - fy + 512) << 10 | b << 20 | 1u << 30;
}

// The colour of a pixel of a (N, 3 or 1, H, W) uint8 tensor.
USVS_HD Lab read_lab(const LabTables& tables, const uint8_t* pixel, int64_t channel_step) {
  return to_lab(tables, pixel[0], pixel[channel_step], pixel[2 * channel_step]);
}

USVS_HD int lab_distance(Lab p, Lab q) {
  int total = 0;
  for (int part = 0; part < 3; ++part) {
    const int difference = lab_part(p, part) - lab_part(q, part);
    total += difference * difference;
  }
  return total;
}

}  // namespace usvs::slic_math

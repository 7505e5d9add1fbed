// Recolouring: what the CPU and CUDA kernels share. Logits become fixed-point numbers and are
// resized by integer weights, so that every device gives the same mask.
//
// A pixel's own class is its highest resized logit. Each pixel then votes in its superpixel.
// `majority` gives every pixel the winner. `safe` adds strength * (share of the votes) to each
// class's logit and takes the highest again, but leaves pixels of a protected class alone.
#pragma once

#include "common/tensor.h"

namespace usvs {

constexpr int kMostClasses = 255;

enum class RecolorMode : int { off, safe, majority };

struct RecolorSettings {
  RecolorMode mode;
  int32_t superpixels;             // labels outside [0, superpixels) are not recoloured
  int32_t step;                    // pixels along each side of the square that one label stands for
  float bias[kMostClasses];        // added to the logits before anything else
  int32_t strength[kMostClasses];  // in the unit of resized logits: 2^-22
  uint8_t is_protected[kMostClasses];
};

namespace signature {

// scores is float32 (N, K, h, w) and mask contiguous uint8 (N, 1, H, W). labels is contiguous int32
// (N, 1, about H / step, about W / step), or absent when the mode is off.
using recolor = void(const Context&, const Tensor& scores, const Tensor& labels,
                     const RecolorSettings&, const Tensor& mask);

}  // namespace signature

namespace recolor_math {

constexpr int kWhole = 128;      // the weights of a pair of neighbours add up to this
constexpr int kLowest = -65535;  // logits are in 256ths below their cell's highest, down to this

// NaN counts as the lowest. `highest` ignores NaN.
USVS_HD int32_t to_fixed(float score, float highest) {
  const float below = (score - highest) * 256;
  return score == highest ? 0 : below > kLowest ? int32_t(below) - 1 : kLowest;
}

// The row or column of labels that a pixel takes. The last also serves any pixels beyond it.
USVS_HD int label_index(const RecolorSettings& settings, int pixel, int labels) {
  return lesser(pixel / settings.step, labels - 1);
}

// The two cells that a pixel lies between, and the second's weight.
struct Tap {
  int first, second, weight;
};

USVS_HD Tap tap(int pixel, int pixels, int cells) {
  const int64_t centre = ((2 * int64_t{pixel} + 1) * cells * kWhole + pixels) / (2 * pixels);
  const int64_t place = greater<int64_t>(centre - kWhole / 2, 0);
  const int first = place / kWhole;
  return {first, lesser(first + 1, cells - 1), int(place % kWhole)};
}

template <class T>
USVS_HD T blend(T first, T second, int weight) {
  return first * kWhole + (second - first) * weight;
}

// One picture's fixed-point logits, as (K, h, w).
struct Logits {
  const int32_t* values;
  int classes, height, width;

  USVS_HD const int32_t* row(int k, int y) const {
    return values + (int64_t{k} * height + y) * width;
  }

  USVS_HD int32_t resized(int k, Tap y, Tap x) const {
    const int32_t *upper = row(k, y.first), *lower = row(k, y.second);
    return blend(blend(upper[x.first], upper[x.second], x.weight),
                 blend(lower[x.first], lower[x.second], x.weight), y.weight);
  }
};

// The first class with the highest score(k).
template <class F>
USVS_HD int best_class(int classes, F score) {
  int best = 0;
  int32_t highest = score(0);
  for (int k = 1; k < classes; ++k) {
    const int32_t value = score(k);
    if (value > highest) highest = value, best = k;
  }
  return best;
}

// Turns a superpixel's votes, in place, into what its pixels need: the winner in the first place
// for `majority`, and each class's bonus for `safe`.
USVS_HD void count_votes(const RecolorSettings& settings, int classes, int32_t* votes) {
  if (settings.mode == RecolorMode::majority) {
    votes[0] = best_class(classes, [votes](int k) { return votes[k]; });
    return;
  }
  int64_t total = 0;
  for (int k = 0; k < classes; ++k) total += votes[k];
  for (int k = 0; k < classes; ++k) {
    if (votes[k]) votes[k] = settings.strength[k] * int64_t{votes[k]} / total;
  }
}

USVS_HD int safe_class(const Logits& logits, const int32_t* bonus, Tap y, Tap x) {
  return best_class(logits.classes, [&](int k) { return logits.resized(k, y, x) + bonus[k]; });
}

}  // namespace recolor_math
}  // namespace usvs

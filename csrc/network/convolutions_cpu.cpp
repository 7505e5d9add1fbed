// Both kinds keep a tile of pixels in registers while they go through the taps.
//
// A dense row first turns its input rows into words. As integers, they are scaled so that their
// largest is node.scale, and the weights were scaled so that no sum can then overflow. That keeps
// about 12 bits of each, needs no calibration, and clips nothing.
#include "network/convolutions.h"

#include <algorithm>

namespace usvs::USVS_ISA {
namespace {

using Word = std::conditional_t<kInputsInWord == 2, int32_t, float>;
using Words = Vec<Word>;

USVS_INLINE Floats clamped(Floats v, Floats low, Floats high) {
  return lesser(greater(v, low), high);
}

// The largest magnitude, or NaN if there is one: as integers, NaNs are above infinity.
float largest(const float* values, int64_t count, float so_far) {
  Ints even = splat(bit_cast<int32_t>(so_far)), odd = even;
  const auto size = [&](int64_t at) {
    return Ints(load_some(values + at, count - at)) & INT32_MAX;
  };
  int64_t at = 0;
  for (; at + 2 * kLanes <= count; at += 2 * kLanes) {
    even = greater(even, Ints(load(values + at)) & INT32_MAX);
    odd = greater(odd, Ints(load(values + at + kLanes)) & INT32_MAX);
  }
  for (; at < count; at += kLanes) even = greater(even, size(at));
  return bit_cast<float>(max_lane(greater(even, odd)));
}

// May write up to a vector past the end.
void to_words(const float* values, int64_t count, float gain, Word* words) {
#ifdef __x86_64__
  int64_t at = 0;
  for (; at + 2 * kLanes <= count; at += 2 * kLanes, words += kLanes) {
    store(words,
          Ints(round_to_shorts(load(values + at) * gain, load(values + at + kLanes) * gain)));
  }
  const auto rest = [&](int64_t from) {
    return from < count ? load_some(values + from, count - from) * gain : Floats{};
  };
  store(words, Ints(round_to_shorts(rest(at), rest(at + kLanes))));
#else
  std::copy_n(values, count, words);
#endif
}

USVS_INLINE Words multiply_add(Words sums, Words weights, Words inputs) {
#ifdef __x86_64__
  return sums + multiply_pairs(Shorts(weights), Shorts(inputs));
#else
  return sums + weights * inputs;
#endif
}

// The input words of a row of results, as runs that are each contiguous for one pixel.
struct DenseInput {
  const Word* first;
  int64_t pixel_step;
  int runs, run_length;
  int64_t starts[kMostKernelSide * kMostKernelSide];
  float unit;  // what an integer 1 stands for
};

template <int kPixels, int kVectors>
USVS_INLINE void dense_tile(const Node& node, const DenseInput& input, const Word* weights,
                            const float* scales, int x, float* out) {
  Words sums[kPixels][kVectors] = {};
  const int64_t step = input.pixel_step;
  for (int run = 0; run < input.runs; ++run) {
    const Word* words = input.first + x * step + input.starts[run];
    const Word* end = words + input.run_length;
    do {
      Words columns[kVectors];
      USVS_UNROLL
      for (int v = 0; v < kVectors; ++v) columns[v] = load(weights + v * kLanes);
      USVS_UNROLL
      for (int p = 0; p < kPixels; ++p) {
        const Words word = splat(words[p * step]);
        USVS_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          sums[p][v] = multiply_add(sums[p][v], columns[v], word);
          keep_in_register(sums[p][v]);
        }
      }
      weights += kVectors * kLanes;
    } while (++words != end);
  }
  const int64_t pitch = node.pitch;
  USVS_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    const Floats low = splat(node.low), high = splat(node.high);
    const Floats scale = load(scales + v * kLanes) * input.unit;
    const Floats bias = load(scales + pitch + v * kLanes);
    USVS_UNROLL
    for (int p = 0; p < kPixels; ++p) {
      const Floats sum = __builtin_convertvector(sums[p][v], Floats);
      store(out + (x + p) * pitch + v * kLanes, clamped(sum * scale + bias, low, high));
    }
  }
}

template <int kVectors>
__attribute__((noinline)) void dense_channels(const Node& node, const DenseInput& input,
                                              const Word* weights, const float* scales,
                                              float* out) {
  constexpr int kWide = kVectors == 2 ? 6 : 8;  // as many as 16 registers allow
  int x = 0;
  // A wide tile that would leave just two pixels gives way to two tiles of four.
  for (; x + kWide <= node.width && x + kWide + 2 != node.width; x += kWide) {
    dense_tile<kWide, kVectors>(node, input, weights, scales, x, out);
  }
  for (; x + 4 <= node.width; x += 4) dense_tile<4, kVectors>(node, input, weights, scales, x, out);
  for (; x < node.width; ++x) dense_tile<1, kVectors>(node, input, weights, scales, x, out);
}

struct Tap {
  const float *cells, *weights;
};

// With `kStride`, taps come in rows of three neighbours, which share their reads.
template <int kPixels, int kStride = 0>
USVS_INLINE void depthwise_tile(const Node& node, const Tap* taps, int count, const float* bias,
                                int x, float* out) {
  const int64_t pitch = node.pitch, step = node.stride * pitch;
  const Floats low = splat(node.low), high = splat(node.high);
  for (int64_t c = 0; c < pitch; c += kLanes) {
    Floats sums[kPixels];
    USVS_UNROLL
    for (int p = 0; p < kPixels; ++p) sums[p] = load(bias + c);
    for (int t = 0; kStride && t < count; t += 3) {
      const float *cells = taps[t].cells + x * step + c, *weights = taps[t].weights + c;
      const Floats row[3] = {load(weights), load(weights + pitch), load(weights + 2 * pitch)};
      USVS_UNROLL
      for (int i = 0; i < (kPixels - 1) * kStride + 3; ++i, cells += pitch) {
        Floats cell = load(cells);
        keep_in_register(cell);
        USVS_UNROLL
        for (int p = 0; p < kPixels; ++p) {
          if (const int tap = i - p * kStride; tap >= 0 && tap < 3) sums[p] += row[tap] * cell;
        }
      }
    }
    for (int t = 0; !kStride && t < count; ++t) {
      const Floats weight = load(taps[t].weights + c);
      const float* cells = taps[t].cells + x * step + c;
      USVS_UNROLL
      for (int p = 0; p < kPixels; ++p) sums[p] += weight * load(cells + p * step);
    }
    USVS_UNROLL
    for (int p = 0; p < kPixels; ++p) store(out + (x + p) * pitch + c, clamped(sums[p], low, high));
  }
}

}  // namespace

void dense_row(const Node& node, const Node& source, const float* const* rows, const float* weights,
               float* scratch, float* out) {
  const int reach = node.kernel_width / 2 * node.dilation;
  const int64_t before = reach * source.pitch, values = source.width * source.pitch + 2 * before;
  const int64_t row_words = values / kInputsInWord, pixel_words = source.pitch / kInputsInWord;
  Word* words = reinterpret_cast<Word*>(scratch);

  float unit = 1;
  if (kInputsInWord == 2) {
    float size = 1e-20f;
    for (int y = 0; y < node.kernel_height; ++y) {
      if (rows[y]) size = largest(rows[y] - before, values, size);
    }
    unit = size / node.scale;
  }
  // Where taps are side by side, a whole row of them is one run.
  const int taps_in_run = node.dilation == 1 ? node.kernel_width : 1;
  DenseInput input;
  input.first = words, input.unit = unit;
  input.pixel_step = node.stride * pixel_words;
  input.runs = 0, input.run_length = taps_in_run * pixel_words;
  for (int y = 0; y < node.kernel_height; ++y) {
    if (rows[y]) to_words(rows[y] - before, values, 1 / unit, words + y * row_words);
    if (!rows[y]) std::fill_n(words + y * row_words, row_words, Word(0));
    for (int x = 0; x < node.kernel_width; x += taps_in_run) {
      input.starts[input.runs++] = y * row_words + x * node.dilation * pixel_words;
    }
  }

  const int64_t depth = int64_t{input.runs} * input.run_length;
  const Word* filters = reinterpret_cast<const Word*>(weights + 2 * node.pitch);
  for (int c = 0; c < node.pitch; c += 2 * kLanes) {
    const auto channels = c + kLanes < node.pitch ? dense_channels<2> : dense_channels<1>;
    channels(node, input, filters + c * depth, weights + c, out + c);
  }
}

void depthwise_row(const Node& node, const Node& source, const float* const* rows,
                   const float* weights, float* out) {
  constexpr int kPixels = 8;
  Tap taps[kMostKernelSide * kMostKernelSide];
  int count = 0;
  for (int y = 0; y < node.kernel_height; ++y) {
    for (int x = 0; rows[y] && x < node.kernel_width; ++x) {
      const int shift = (x - node.kernel_width / 2) * node.dilation;
      taps[count++] = {rows[y] + shift * source.pitch,
                       weights + (1 + y * node.kernel_width + x) * node.pitch};
    }
  }
  const bool threes = node.kernel_width == 3 && node.dilation == 1;
  int x = 0;
  for (; x + kPixels <= node.width; x += kPixels) {
    if (threes && node.stride == 1) {
      depthwise_tile<kPixels, 1>(node, taps, count, weights, x, out);
    } else if (threes && node.stride == 2) {
      depthwise_tile<kPixels, 2>(node, taps, count, weights, x, out);
    } else {
      depthwise_tile<kPixels>(node, taps, count, weights, x, out);
    }
  }
  for (; x < node.width; ++x) depthwise_tile<1>(node, taps, count, weights, x, out);
}

}  // namespace usvs::USVS_ISA

// The layers that treat each channel alone. A thread makes one pack of one pixel's channels, and
// neighbouring threads neighbouring packs.
#pragma once

#include "common/packs.cuh"
#include "layers/layers.h"

namespace usvs::cuda::pixelwise {

using Halves = Pack<__half>;

// This thread's pack of the result.
struct Place {
  unsigned n, channel, y, x;

  USVS_DEVICE explicit Place(const Tensor& out) {
    const unsigned packs = out.c / Halves::size, width = out.w, height = out.h;
    const unsigned index = item_index(), pixel = index / packs, row = pixel / width;
    channel = index % packs * Halves::size, x = pixel % width, y = row % height, n = row / height;
  }

  USVS_DEVICE __half* in(const Tensor& t, unsigned row, unsigned column) const {
    return t.at<__half>(n, channel, row, column);
  }
};

static __global__ void depthwise(Tensor x, Tensor weight, Tensor bias, LayerSettings settings,
                                 Tensor out) {
  constexpr int kSide = 3, kTaps = kSide * kSide;
  const Place p(out);
  if (p.n >= out.n) return;
  Halves cells[kTaps], filter[kTaps];
#pragma unroll
  for (int tap = 0; tap < kTaps; ++tap) {
    const unsigned row = p.y * settings.stride + (tap / kSide - 1) * settings.dilation;
    const unsigned column = p.x * settings.stride + (tap % kSide - 1) * settings.dilation;
    const bool inside = row < unsigned(x.h) && column < unsigned(x.w);
    cells[tap] = inside ? Halves::load(p.in(x, row, column)) : Halves::zeros();
    filter[tap] = Halves::load(weight.at<__half>(0, p.channel, tap / kSide, tap % kSide));
  }
  Halves result = Halves::load(bias.at<__half>(0, p.channel));
#pragma unroll
  for (int i = 0; i < Halves::size; ++i) {
    float sum = result.values[i];
#pragma unroll
    for (int tap = 0; tap < kTaps; ++tap) {
      sum += float(cells[tap].values[i]) * float(filter[tap].values[i]);
    }
    result.values[i] = lesser(greater(sum, settings.low), settings.high);
  }
  result.store(p.in(out, p.y, p.x));
}

// The two cells that a pixel lies between, and the second's weight.
struct Between {
  int first, second;
  float weight;

  USVS_DEVICE Between(int pixel, int pixels, int cells) {
    const float centre = greater((pixel + 0.5f) * (float(cells) / pixels) - 0.5f, 0.f);
    first = lesser(int(centre), cells - 1);
    second = lesser(first + 1, cells - 1);
    weight = centre - first;
  }

  USVS_DEVICE float blend(float a, float b) const { return a + (b - a) * weight; }
};

static __global__ void bilinear(Tensor x, Tensor out) {
  const Place p(out);
  if (p.n >= out.n) return;
  const Between rows(p.y, out.h, x.h), columns(p.x, out.w, x.w);
  const Halves upper_left = Halves::load(p.in(x, rows.first, columns.first));
  const Halves upper_right = Halves::load(p.in(x, rows.first, columns.second));
  const Halves lower_left = Halves::load(p.in(x, rows.second, columns.first));
  const Halves lower_right = Halves::load(p.in(x, rows.second, columns.second));
  Halves result;
#pragma unroll
  for (int i = 0; i < Halves::size; ++i) {
    result.values[i] = rows.blend(columns.blend(upper_left.values[i], upper_right.values[i]),
                                  columns.blend(lower_left.values[i], lower_right.values[i]));
  }
  result.store(p.in(out, p.y, p.x));
}

}  // namespace usvs::cuda::pixelwise

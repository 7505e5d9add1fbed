// A small dense convolution as an implicit matrix product, for layers whose time is all latency.
//
// A tile is 16 pixels by 32 output channels. The depth of the product is every tap's input channels
// in turn. Each lane reads its operands straight from global memory, a pack at a time, so there is
// no staging and nothing to wait for. A warp takes a tile, or when tiles are too few to fill the
// chip, a block's warps share out one tile's depth and the first adds their parts in order.
#pragma once

#include "common/packs.cuh"
#include "common/tensor_cores.cuh"
#include "layers/layers.h"
#include "shuffle_attention/shuffle_attention.h"

namespace usvs::cuda::dense {

constexpr int kWarps = 4, kBlock = kWarps * kWarp;
constexpr int kPixels = 16, kFragments = 4, kOutputs = 8 * kFragments;
constexpr int kOwnOutputs = 2 * kFragments;  // a lane ends up with these many neighbouring channels

struct Job {
  Tensor x, weight, bias, factors[2], addend, out;
  LayerSettings settings;
  int team;  // warps to a tile: 1 or kWarps

  USVS_HD int depth() const { return weight.c * weight.h * weight.w; }
  USVS_HD int channel_tiles() const { return ceil_div(out.c, kOutputs); }
  USVS_HD int64_t tiles() const {
    return ceil_div(out.n * out.pixels(), kPixels) * channel_tiles();
  }

  // The filter that makes a channel of the result.
  USVS_DEVICE int filter_of(int channel) const {
    return settings.groups == 1 ? channel : shuffle_source<int>(channel, out.c, settings.groups);
  }
};

// A pixel of the result. Those past the last stand in for it, and write nothing.
struct Pixel {
  bool real;
  int n, y, x;

  USVS_DEVICE Pixel(const Tensor& out, unsigned index) {
    const unsigned width = out.w, height = out.h, count = unsigned(out.n) * height * width;
    const unsigned clamped = lesser(index, count - 1), row = clamped / width;
    real = index < count;
    x = clamped % width, y = row % height, n = row / height;
  }
};

// A place along the product's depth.
struct Tap {
  bool real;
  int channel, y, x;

  USVS_DEVICE Tap(const Job& job, unsigned index) {
    const unsigned channels = job.weight.c, width = job.weight.w, tap = index / channels;
    real = index < unsigned(job.depth());
    channel = index % channels, y = tap / width, x = tap % width;
  }

  // These two give null where there is only padding.
  template <class T>
  USVS_DEVICE const T* input(const Job& job, const Pixel& pixel) const {
    const auto place = [&job](int centre, int tap, int side) -> unsigned {
      return centre * job.settings.stride + (tap - side / 2) * job.settings.dilation;
    };
    const unsigned row = place(pixel.y, y, job.weight.h), column = place(pixel.x, x, job.weight.w);
    const bool inside = real && row < unsigned(job.x.h) && column < unsigned(job.x.w);
    return inside ? job.x.at<T>(pixel.n, channel, row, column) : nullptr;
  }

  template <class T>
  USVS_DEVICE const T* weight(const Job& job, int filter) const {
    return real ? job.weight.at<T>(filter, channel, y, x) : nullptr;
  }
};

// The pack that starts at depth `first`, where `address(tap)` finds each value.
template <class T, bool kPacked, class F>
USVS_DEVICE Pack<T> fetch(const Job& job, int first, F address) {
  Pack<T> pack = Pack<T>::zeros();
  if constexpr (kPacked) {
    if (const T* from = address(Tap(job, first))) pack = Pack<T>::load(from);
  } else {
#pragma unroll
    for (int i = 0; i < pack.size; ++i) {
      if (const T* from = address(Tap(job, first + i))) pack.values[i] = *from;
    }
  }
  return pack;
}

// What is left of two floats when the tensor cores have taken their high bits.
USVS_DEVICE uint2 low_bits(uint2 pair) {
  constexpr unsigned kTf32Bits = 0xffffe000;
  const auto rest = [](unsigned bits) {
    return __float_as_uint(__uint_as_float(bits) - __uint_as_float(bits & kTf32Bits));
  };
  return {rest(pair.x), rest(pair.y)};
}

template <class T>
USVS_DEVICE void multiply_add_exactly(float (&sums)[4], uint2 upper, uint2 lower, uint2 column) {
  if constexpr (std::is_same_v<T, float>) {
    multiply_add<T>(sums, low_bits(upper), low_bits(lower), column);
    multiply_add<T>(sums, upper, lower, low_bits(column));
  }
  multiply_add<T>(sums, upper, lower, column);
}

// Takes a lane's sums for one pixel through the bias, the activation and the operands.
template <class T>
USVS_DEVICE void finish(const Job& job, const Pixel& pixel, int first, float (&sums)[kOwnOutputs]) {
  using Channels = Pack<T, kOwnOutputs>;
  const int count = job.out.c - first;
  if (!pixel.real || count <= 0) return;
  const auto at_pixel = [&pixel](const Tensor& t) { return t.at<T>(pixel.n, 0, pixel.y, pixel.x); };
  const auto unshuffled = [&](const T* channels, int64_t step) {
    if (job.settings.groups == 1) return Channels::gather(channels + first * step, step, count);
    Channels pack = Channels::zeros();
#pragma unroll
    for (int i = 0; i < kOwnOutputs; ++i) {
      if (i < count) pack.values[i] = channels[job.filter_of(first + i) * step];
    }
    return pack;
  };
  const auto combine = [&sums](const Channels& pack, auto operation) {
#pragma unroll
    for (int i = 0; i < kOwnOutputs; ++i) sums[i] = operation(sums[i], float(pack.values[i]));
  };

  const Channels bias =
      job.bias.data ? unshuffled(job.bias.at<T>(), job.bias.sn) : Channels::zeros();
  combine(bias, [&job](float sum, float b) {
    return lesser(greater(sum + b, job.settings.low), job.settings.high);
  });
  if (job.settings.sigmoid) {
#pragma unroll
    for (float& sum : sums) sum = sigmoid(sum);
  }
#pragma unroll
  for (const Tensor& factor : job.factors) {
    if (!factor.data) break;
    combine(unshuffled(at_pixel(factor), factor.sc), [](float a, float b) { return a * b; });
  }
  if (const Tensor& addend = job.addend; addend.data) {
    combine(Channels::gather(at_pixel(addend) + first * addend.sc, addend.sc, count),
            [](float a, float b) { return a + b; });
  }
  Channels result;
#pragma unroll
  for (int i = 0; i < kOwnOutputs; ++i) result.values[i] = T(sums[i]);
  result.scatter(at_pixel(job.out) + first * job.out.sc, job.out.sc, count);
}

// Leaves the whole block's total in its first warp.
USVS_DEVICE void add_over_team(float (&sums)[kFragments][4]) {
  __shared__ float parts[kFragments * 4][kBlock];
#pragma unroll
  for (int i = 0; i < kFragments * 4; ++i) parts[i][threadIdx.x] = sums[i / 4][i % 4];
  __syncthreads();
  if (warp() > 0) return;
#pragma unroll
  for (int i = 0; i < kFragments * 4; ++i) {
#pragma unroll
    for (int other = 1; other < kWarps; ++other) {
      sums[i / 4][i % 4] += parts[i][other * kWarp + lane()];
    }
  }
}

// `kPacked` says that is_packed() holds for both x and the weights.
template <class T, bool kPacked>
__global__ void __launch_bounds__(kBlock, 4) convolve(Job job) {
  const bool shared = job.team > 1;
  const unsigned tile = shared ? blockIdx.x : blockIdx.x * kWarps + warp();
  const unsigned first_pixel = tile / job.channel_tiles() * kPixels;
  const int first_output = tile % job.channel_tiles() * kOutputs;
  const int group = lane() / 4, member = lane() % 4;
  const Pixel upper(job.out, first_pixel + group), lower(job.out, first_pixel + group + 8);

  // Columns are dealt out so that each lane's results are neighbouring channels.
  int filters[kFragments];
#pragma unroll
  for (int f = 0; f < kFragments; ++f) {
    const int channel = first_output + group / 2 * kOwnOutputs + 2 * f + group % 2;
    filters[f] = job.filter_of(lesser<int>(channel, job.out.c - 1));
  }

  constexpr int kStep = 4 * Pack<T>::size;
  float sums[kFragments][4] = {};
#pragma unroll(kPacked ? 2 : 1)
  for (int step = shared ? warp() * kStep : 0; step < job.depth(); step += job.team * kStep) {
    const auto operand = [&](auto address) {
      return fetch<T, kPacked>(job, step + member * Pack<T>::size, address);
    };
    const Pack<T> above = operand([&](const Tap& tap) { return tap.input<T>(job, upper); });
    const Pack<T> below = operand([&](const Tap& tap) { return tap.input<T>(job, lower); });
    Pack<T> columns[kFragments];
#pragma unroll
    for (int f = 0; f < kFragments; ++f) {
      columns[f] = operand([&](const Tap& tap) { return tap.weight<T>(job, filters[f]); });
    }
#pragma unroll
    for (int i = 0; i < 2 * kFragments; ++i) {
      const int half = i / kFragments, f = i % kFragments;
      multiply_add_exactly<T>(sums[f], above.operand(half), below.operand(half),
                              columns[f].operand(half));
    }
  }
  if (shared) add_over_team(sums);
  if (shared && warp() > 0) return;

#pragma unroll 1
  for (int row = 0; row < 2; ++row) {
    float own[kOwnOutputs];
#pragma unroll
    for (int i = 0; i < kOwnOutputs; ++i)
      own[i] = row ? sums[i / 2][2 + i % 2] : sums[i / 2][i % 2];
    const Pixel pixel(job.out, first_pixel + group + 8 * row);
    finish<T>(job, pixel, first_output + member * kOwnOutputs, own);
  }
}

}  // namespace usvs::cuda::dense

// GCSA's two 7x7 convolutions as implicit matrix products on tensor cores.
//
// A block makes 8x32 pixels by 16 channels. It takes the input 32 bytes of channels at a time: a
// patch with a border, and those channels' filters, go from where the caller keeps them to shared
// memory. Every tap's operand is then a shifted row of 16 pixels, which a warp reads as 256
// contiguous bytes and uses for up to four rows of results. The shuffle is in the addresses that
// fill the patch. When there are too few blocks to fill the chip, the input channels are split
// among more, and a second kernel adds the parts in order.
#pragma once

#include "common/packs.cuh"
#include "common/tensor_cores.cuh"
#include "shuffle_attention/shuffle_attention.h"

namespace usvs::cuda::attention {

constexpr int kSide = 7, kTaps = kSide * kSide;
constexpr int kWarpRows = 4, kWarpColumns = 16, kFragments = 2;
constexpr int kWarps = 4, kBlock = kWarps * kWarp, kBlocksAtOnce = 4;
constexpr int kRows = 2 * kWarpRows, kColumns = 2 * kWarpColumns, kOutputs = 8 * kFragments;
constexpr int kPatchRows = kRows + kSide - 1, kPatchColumns = kColumns + kSide - 1;

// A chunk of channels is two packs, and four operands.
template <class T>
constexpr int kChunk = 2 * Pack<T>::size;
constexpr int kOperands = 4;

// One convolution and the BatchNorm after it, if it has one. Its result is the ReLU of that, or if
// `gated` is given, shuffled `gated` times the sigmoid of that.
struct Layer {
  Tensor in, weight, bias, mean, variance, scale, shift, gated, out;
  float epsilon;
  int in_groups, gated_groups;  // of the shuffles
  int chunks, splits;           // of the input channels

  USVS_HD int64_t tiles() const {
    return out.n * ceil_div(out.h, kRows) * ceil_div(out.w, kColumns) * ceil_div(out.c, kOutputs);
  }

  template <class T>
  USVS_DEVICE void finish(float sum, int64_t n, int c, int64_t y, int64_t x) const {
    const auto of_channel = [c](const Tensor& t) { return float(*t.at<T>(c)); };
    sum += of_channel(bias);
    if (mean.data) {
      const float normal = (sum - of_channel(mean)) * rsqrtf(of_channel(variance) + epsilon);
      sum = normal * of_channel(scale) + of_channel(shift);
    }
    if (gated.data) {
      const int source = shuffle_source<int>(c, gated.c, gated_groups);
      *out.at<T>(n, c, y, x) = T(float(*gated.at<T>(n, source, y, x)) * sigmoid(sum));
    } else {
      *out.at<T>(n, c, y, x) = T(sum < 0 ? 0.f : sum);
    }
  }
};

struct Tile {
  int64_t n;
  int top, left, first_output, split;

  USVS_DEVICE Tile(const Tensor& out, int64_t index) {
    left = take(index, ceil_div(out.w, kColumns)) * kColumns;
    top = take(index, ceil_div(out.h, kRows)) * kRows;
    first_output = take(index, ceil_div(out.c, kOutputs)) * kOutputs;
    n = take(index, out.n);
    split = index;
  }
};

// Copies one chunk of channels of `kPlaces` pixels or taps to shared memory. `address(place)` is
// that of the place's first channel, or null for zeros. A thread keeps to one half of the chunk.
template <class T, bool kPacked, int kPlaces, class F>
USVS_DEVICE void stage(const Tensor& from, int groups, int chunk, F address, uint4* to) {
  constexpr int kTurns = ceil_div(2 * kPlaces, kBlock),
                kInFlight = kPacked ? 7 : 20 / Pack<T>::size;
  const int first = chunk * kChunk<T> + threadIdx.x % 2 * Pack<T>::size;
  const int count = from.c - first;
  const auto offset = [&](int i) {
    return (groups == 1 ? first + i : shuffle_source<int>(first + i, from.c, groups)) * from.sc;
  };
#pragma unroll 1
  for (int turn = 0; turn < kTurns; turn += kInFlight) {
    Pack<T> packs[kInFlight];
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) {
      const int place = ((turn + k) * kBlock + threadIdx.x) / 2;
      const T* channels = place < kPlaces && count > 0 ? address(place) : nullptr;
      packs[k] = kPacked && channels ? Pack<T>::load(channels + first) : Pack<T>::zeros();
#pragma unroll
      for (int i = 0; i < Pack<T>::size; ++i) {
        if (!kPacked && channels && i < count) packs[k].values[i] = channels[offset(i)];
      }
    }
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) {
      if constexpr (std::is_same_v<T, float>) {
#pragma unroll
        for (float& value : packs[k].values) value = round_to_tf32(value);
      }
      const int index = (turn + k) * kBlock + threadIdx.x;
      if (index < 2 * kPlaces) packs[k].store(reinterpret_cast<T*>(to + index));
    }
  }
}

using Sums = float[kWarpRows][kFragments][4];

USVS_DEVICE int warp_top(int which) { return which / 2 * kWarpRows; }
USVS_DEVICE int warp_left(int which) { return which % 2 * kWarpColumns; }

// `patch` is (row, column, operand) and `filters` (output, tap, operand). The filters' pitch is
// odd, so that in both a half-warp meets every bank once.
template <class T>
USVS_DEVICE void multiply_chunk(const uint2* patch, const uint2* filters, Sums& sums) {
  patch += (warp_top(warp()) * kPatchColumns + warp_left(warp())) * kOperands + lane();
  filters += lane() / 4 * kTaps * kOperands + lane() % 4;
#pragma unroll 1
  for (int dx = 0; dx < kSide; ++dx, patch += kOperands, filters += kOperands) {
    uint2 columns[kSide][kFragments];
#pragma unroll
    for (int i = 0; i < kSide * kFragments; ++i) {
      const int dy = i / kFragments, f = i % kFragments;
      columns[dy][f] = filters[(8 * f * kTaps + dy * kSide) * kOperands];
    }
#pragma unroll
    for (int y = 0; y < kWarpRows + kSide - 1; ++y) {
      const uint2* row = patch + y * kPatchColumns * kOperands;
      const uint2 left = row[0], right = row[8 * kOperands];
#pragma unroll
      for (int i = 0; i < kWarpRows * kFragments; ++i) {
        const int r = i / kFragments, f = i % kFragments, dy = y - r;
        if (dy >= 0 && dy < kSide) multiply_add<T>(sums[r][f], left, right, columns[dy][f]);
      }
    }
  }
}

// Where in the result a thread's sum lies. A block's sums are numbered with its threads fastest.
struct Cell {
  static constexpr int kPerThread = sizeof(Sums) / sizeof(float), kPerBlock = kPerThread * kBlock;
  int c, y, x;

  USVS_DEVICE Cell(const Tile& tile, int thread, int sum) {
    const int own_warp = thread / kWarp, own_lane = thread % kWarp;
    c = tile.first_output + sum / 4 % kFragments * 8 + own_lane % 4 * 2 + sum % 2;
    y = tile.top + warp_top(own_warp) + sum / 4 / kFragments;
    x = tile.left + warp_left(own_warp) + sum / 2 % 2 * 8 + own_lane / 4;
  }

  template <class T>
  USVS_DEVICE void finish(const Layer& layer, const Tile& tile, float sum) const {
    if (c < layer.out.c && y < layer.out.h && x < layer.out.w)
      layer.finish<T>(sum, tile.n, c, y, x);
  }
};

// `parts` has every block's sums, or is null when there is one split. `kPacked` says that
// is_packed() holds for the input and the weights, and that there is no shuffle.
template <class T, bool kPacked>
__global__ void __launch_bounds__(kBlock, kBlocksAtOnce) convolve(Layer layer, float* parts) {
  constexpr int kPatchPlaces = kPatchRows * kPatchColumns, kFilterPlaces = kOutputs * kTaps;
  __shared__ uint4 patch[2 * kPatchPlaces], filters[2 * kFilterPlaces];
  const Tile tile(layer.out, blockIdx.x);
  const auto pixel = [&](int place) -> const T* {
    const unsigned y = tile.top + place / kPatchColumns - kSide / 2;
    const unsigned x = tile.left + place % kPatchColumns - kSide / 2;
    const bool inside = y < unsigned(layer.in.h) && x < unsigned(layer.in.w);
    return inside ? layer.in.at<T>(tile.n, 0, y, x) : nullptr;
  };
  const auto tap = [&](int place) -> const T* {
    const int output = tile.first_output + place / kTaps, y = place % kTaps / kSide;
    return output < layer.out.c ? layer.weight.at<T>(output, 0, y, place % kSide) : nullptr;
  };

  Sums sums = {};
  const int end = int64_t{layer.chunks} * (tile.split + 1) / layer.splits;
  for (int chunk = int64_t{layer.chunks} * tile.split / layer.splits; chunk < end; ++chunk) {
    stage<T, kPacked, kPatchPlaces>(layer.in, layer.in_groups, chunk, pixel, patch);
    stage<T, kPacked, kFilterPlaces>(layer.weight, 1, chunk, tap, filters);
    __syncthreads();
    multiply_chunk<T>(reinterpret_cast<uint2*>(patch), reinterpret_cast<uint2*>(filters), sums);
    __syncthreads();
  }

  // Going through memory lets one short loop finish them all.
  static_assert(Cell::kPerBlock * sizeof(float) <= sizeof(filters));
  float* own =
      parts ? parts + int64_t{blockIdx.x} * Cell::kPerBlock : reinterpret_cast<float*>(filters);
  own += threadIdx.x;
#pragma unroll
  for (int i = 0; i < Cell::kPerThread; ++i) {
    own[i * kBlock] = sums[i / 4 / kFragments][i / 4 % kFragments][i % 4];
  }
  if (parts) return;
#pragma unroll 2
  for (int i = 0; i < Cell::kPerThread; ++i) {
    Cell(tile, threadIdx.x, i).finish<T>(layer, tile, own[i * kBlock]);
  }
}

template <class T>
__global__ void add_parts(Layer layer, const float* parts) {
  const int64_t index = item_index(), count = layer.tiles() * Cell::kPerBlock;
  float sum = 0;
#pragma unroll 10
  for (int split = 0; split < layer.splits; ++split) sum += parts[split * count + index];
  const Tile tile(layer.out, index / Cell::kPerBlock);
  Cell(tile, index % kBlock, index % Cell::kPerBlock / kBlock).finish<T>(layer, tile, sum);
}

}  // namespace usvs::cuda::attention

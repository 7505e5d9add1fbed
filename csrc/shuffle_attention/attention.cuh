// GCSA's two 7x7 convolutions as implicit matrix products on tensor cores.
//
// A block makes 8x16 pixels by 80 channels. It takes the input 32 bytes of channels at a time, as
// a patch with a border in shared memory, where every tap's operand is just a shifted row of 16
// pixels. The shuffle is in the addresses that fill the patch. When there are too few blocks to
// fill the chip, the input channels are split among more, and a second kernel adds the parts in
// order. Fragments are only loaded, multiplied and stored: their layout is never relied on.
#pragma once

#include <mma.h>

#include "common/cuda.cuh"
#include "shuffle_attention/shuffle_attention.h"

namespace usvs::cuda::attention {

constexpr int kSide = 7, kFragment = 16;
constexpr int kWarps = 4, kBlock = kWarps * kWarp, kRowsPerWarp = 2, kFragments = 5;
constexpr int kRows = kWarps * kRowsPerWarp, kColumns = kFragment,
              kOutputs = kFragments * kFragment;
constexpr int kPatchRows = kRows + kSide - 1, kPatchColumns = kColumns + kSide - 1;

// Channels taken at a time. 32 bytes of them keep every operand aligned as WMMA requires.
template <class T>
constexpr int kDepth = 32 / sizeof(T);

// The first architecture whose tensor cores take T. They take float as TF32.
template <class T>
constexpr int kLeastArchitecture = std::is_same_v<T, __half> ? 70 : 80;

#ifdef __CUDA_ARCH__
constexpr int kArchitecture = __CUDA_ARCH__ / 10;
#else
constexpr int kArchitecture = 80;
#endif

// One convolution. Its result is ReLU(sum), or shuffled `gated` times sigmoid(sum) if that is
// given.
struct Layer {
  Tensor in, weight, bias, gated, out;
  int in_groups, gated_groups;  // of the shuffles
  int chunks, splits;           // of the input channels

  USVS_HD int64_t channel_tiles() const { return ceil_div(out.c, kOutputs); }
  USVS_HD int64_t tiles() const {
    return out.n * ceil_div(out.h, kRows) * ceil_div(out.w, kColumns) * channel_tiles();
  }
  USVS_HD int64_t packed_rows() const {
    return channel_tiles() * chunks * kSide * kSide * kOutputs;
  }

  template <class T>
  USVS_DEVICE void finish(float sum, int64_t n, int c, int64_t y, int64_t x) const {
    sum += float(*bias.at<T>(c));
    if (gated.data) {
      const int source = shuffle_source<int>(c, gated.c, gated_groups);
      *out.at<T>(n, c, y, x) = T(float(*gated.at<T>(n, source, y, x)) * sigmoid(sum));
    } else {
      *out.at<T>(n, c, y, x) = T(sum < 0 ? 0.f : sum);
    }
  }
};

template <class T>
USVS_DEVICE T as_operand(T value) {
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<T, float>) value = nvcuda::wmma::__float_to_tf32(value);
#endif
  return value;
}

// Filters as (channel tile, chunk, tap, output, input), padded with zeros.
template <class T>
__global__ void pack_filters(Layer layer, T* packed) {
  int64_t rest = item_index();
  const int input = take(rest, kDepth<T>), output = take(rest, kOutputs);
  const int tap = take(rest, kSide * kSide), chunk = take(rest, layer.chunks);
  if (rest >= layer.channel_tiles()) return;
  const int64_t o = rest * kOutputs + output, i = chunk * kDepth<T> + input;
  const bool real = o < layer.weight.n && i < layer.weight.c;
  packed[item_index()] =
      real ? as_operand(*layer.weight.at<T>(o, i, tap / kSide, tap % kSide)) : T(0.f);
}

struct Tile {
  int64_t n, top, left;
  int first_output, split;
};

template <class T>
USVS_DEVICE void fill_patch(const Layer& layer, const Tile& tile, int chunk, T* patch) {
  // A thread keeps to one channel. Neighbouring threads read whatever lies side by side.
  constexpr int kSharers = kBlock / kDepth<T>;
  const Tensor& in = layer.in;
  const int depth = in.channels_last() ? threadIdx.x % kDepth<T> : threadIdx.x / kSharers;
  const int first = in.channels_last() ? threadIdx.x / kDepth<T> : threadIdx.x % kSharers;
  const int c = chunk * kDepth<T> + depth;
  const T* plane = in.at<T>(tile.n, c < in.c ? shuffle_source<int>(c, in.c, layer.in_groups) : 0);
#pragma unroll 4
  for (int pixel = first; pixel < kPatchRows * kPatchColumns; pixel += kSharers) {
    const int64_t y = tile.top + pixel / kPatchColumns - kSide / 2;
    const int64_t x = tile.left + pixel % kPatchColumns - kSide / 2;
    const bool real = c < in.c && y >= 0 && y < in.h && x >= 0 && x < in.w;
    patch[pixel * kDepth<T> + depth] = real ? as_operand(plane[y * in.sh + x * in.sw]) : T(0.f);
  }
}

// Takes one 16x16 of sums, pixels by channels, to the result or to this split's part.
template <class T>
USVS_DEVICE void write_sums(const Layer& layer, const Tile& tile, const float* sums, int64_t y,
                            int first_channel, float* parts) {
  const Tensor& out = layer.out;
  const bool by_pixel = parts || out.channels_last();
#pragma unroll 1
  for (int i = lane(); i < kFragment * kFragment; i += kWarp) {
    const int column = by_pixel ? i / kFragment : i % kFragment;
    const int channel = by_pixel ? i % kFragment : i / kFragment;
    const int64_t x = tile.left + column;
    const int c = first_channel + channel;
    if (y >= out.h || x >= out.w || c >= out.c) continue;
    const float sum = sums[column * kFragment + channel];
    if (parts) {
      parts[(((tile.split * out.n + tile.n) * out.h + y) * out.w + x) * out.c + c] = sum;
    } else {
      layer.finish<T>(sum, tile.n, c, y, x);
    }
  }
}

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 700
namespace wmma = nvcuda::wmma;

template <class T>
struct OperandOf {
  using type = T;
};
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
template <>
struct OperandOf<float> {
  using type = wmma::precision::tf32;
};
#endif

template <class T>
USVS_DEVICE void convolve_tile(const Layer& layer, const Tile& tile, const T* packed,
                               float* parts) {
  constexpr int depth = kDepth<T>, kRowValues = kSide * kOutputs * depth;
  constexpr int kRowVectors = kRowValues * sizeof(T) / sizeof(uint4);
  constexpr int kFetches = ceil_div(kRowVectors, kBlock);
  using Operand = typename OperandOf<T>::type;
  __shared__ __align__(32) T patch[kPatchRows * kPatchColumns * depth];
  __shared__ __align__(32) uint4 filter_row[kRowVectors];
  __shared__ __align__(32) float staged[kWarps][kFragment * kFragment];

  wmma::fragment<wmma::accumulator, kFragment, kFragment, depth, float> sums[kRowsPerWarp]
                                                                            [kFragments];
#pragma unroll
  for (int i = 0; i < kRowsPerWarp * kFragments; ++i) {
    wmma::fill_fragment(sums[i / kFragments][i % kFragments], 0.f);
  }

  // A step is one row of taps of one chunk. The next step's filters are fetched during this one.
  const int begin = int64_t{layer.chunks} * tile.split / layer.splits * kSide;
  const int end = int64_t{layer.chunks} * (tile.split + 1) / layer.splits * kSide;
  const uint4* rows = reinterpret_cast<const uint4*>(packed) +
                      int64_t{tile.first_output / kOutputs} * layer.chunks * kSide * kRowVectors;
  uint4 fetched[kFetches];
  const auto fetch = [&](int64_t step) {
#pragma unroll
    for (int i = 0; i < kFetches; ++i) {
      fetched[i] =
          rows[step * kRowVectors + lesser<int>(i * kBlock + threadIdx.x, kRowVectors - 1)];
    }
  };
  fetch(begin);
#pragma unroll 1
  for (int step = begin; step < end; ++step) {
    if (step % kSide == 0) fill_patch(layer, tile, step / kSide, patch);
#pragma unroll
    for (int i = 0; i < kFetches; ++i) {
      if (i * kBlock + threadIdx.x < kRowVectors) filter_row[i * kBlock + threadIdx.x] = fetched[i];
    }
    __syncthreads();
    fetch(lesser(step + 1, end - 1));
#pragma unroll 1
    for (int tap = 0; tap < kSide; ++tap) {
      wmma::fragment<wmma::matrix_a, kFragment, kFragment, depth, Operand, wmma::row_major>
          pixels[kRowsPerWarp];
      wmma::fragment<wmma::matrix_b, kFragment, kFragment, depth, Operand, wmma::col_major> filters;
#pragma unroll
      for (int r = 0; r < kRowsPerWarp; ++r) {
        const int row = warp() * kRowsPerWarp + r + step % kSide;
        wmma::load_matrix_sync(pixels[r], &patch[(row * kPatchColumns + tap) * depth], depth);
      }
#pragma unroll
      for (int f = 0; f < kFragments; ++f) {
        const T* first = reinterpret_cast<const T*>(filter_row);
        wmma::load_matrix_sync(filters, first + (tap * kOutputs + f * kFragment) * depth, depth);
#pragma unroll
        for (int r = 0; r < kRowsPerWarp; ++r) {
          wmma::mma_sync(sums[r][f], pixels[r], filters, sums[r][f]);
        }
      }
    }
    __syncthreads();
  }

#pragma unroll
  for (int i = 0; i < kRowsPerWarp * kFragments; ++i) {
    const int r = i / kFragments, f = i % kFragments;
    wmma::store_matrix_sync(staged[warp()], sums[r][f], kFragment, wmma::mem_row_major);
    __syncwarp();
    write_sums<T>(layer, tile, staged[warp()], tile.top + warp() * kRowsPerWarp + r,
                  tile.first_output + f * kFragment, parts);
    __syncwarp();
  }
}
#else
template <class T>
USVS_DEVICE void convolve_tile(const Layer&, const Tile&, const T*, float*);
#endif

// `parts` is (splits, N, H, W, C), or null when there is one split.
template <class T>
__global__ void __launch_bounds__(kBlock, 2) convolve(Layer layer, const T* packed, float* parts) {
  if constexpr (kArchitecture >= kLeastArchitecture<T>) {
    int64_t rest = blockIdx.x;
    Tile tile;
    tile.left = take(rest, ceil_div(layer.out.w, kColumns)) * kColumns;
    tile.top = take(rest, ceil_div(layer.out.h, kRows)) * kRows;
    tile.n = take(rest, layer.out.n);
    tile.first_output = take(rest, layer.channel_tiles()) * kOutputs;
    tile.split = rest;
    convolve_tile(layer, tile, packed, parts);
  }
}

template <class T>
__global__ void add_parts(Layer layer, const float* parts) {
  const Tensor& out = layer.out;
  int64_t rest = item_index();
  if (rest >= out.numel()) return;
  float sum = 0;
  for (int split = 0; split < layer.splits; ++split) sum += parts[split * out.numel() + rest];
  const int64_t c = take(rest, out.c), x = take(rest, out.w), y = take(rest, out.h);
  layer.finish<T>(sum, rest, c, y, x);
}

}  // namespace usvs::cuda::attention

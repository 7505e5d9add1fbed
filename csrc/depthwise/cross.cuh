// MECS's 5x5 and cross on the GPU. A block works on one tile of one plane at a time, in shared
// memory: the input with a border, then the 5x5's result, which is zero outside the map because the
// cross is padded with zeros. A warp takes rows, so that its reads never meet in a bank.
//
// Backward, a block takes every tile of its plane in turn, so that the filters' gradients are
// always added in the same order.
#pragma once

#include "common/cuda.cuh"
#include "depthwise/depthwise_cross.h"

namespace usvs::cuda::cross {

using namespace cross_filters;

constexpr int kNear = kSide / 2, kFar = kArm / 2;  // how far the 5x5 and the cross reach
constexpr int kColumns = kWarp;
constexpr int kBackwardThreads = 128;

template <class T>
constexpr int kRows = sizeof(T) == 8 ? 16 : 32;

// Coordinates count from the tile's corner.
struct Tile {
  int64_t n, c;
  int top, left, height, width;  // the last two are the map's

  USVS_DEVICE bool has(int y, int x) const {
    return unsigned(top) + y < unsigned(height) && unsigned(left) + x < unsigned(width);
  }

  template <class T>
  USVS_DEVICE T& cell(const Tensor& t, int y, int x) const {
    return *t.at<T>(n, c, top + y, left + x);
  }
};

template <class T>
USVS_HD int64_t tiles_in_plane(const Tensor& x) {
  return ceil_div(x.h, kRows<T>) * ceil_div(x.w, kColumns);
}

template <class T>
USVS_DEVICE Tile tile_of(const Tensor& x, int64_t plane, int64_t index) {
  const int left = take(index, ceil_div(x.w, kColumns)) * kColumns, top = index * kRows<T>;
  const int64_t c = take(plane, x.c);
  return {plane, c, top, left, int(x.h), int(x.w)};
}

template <class T, int kBorder>
struct Patch {
  using Real = RealOf<T>;
  static constexpr int kPitch = kColumns + 2 * kBorder, kCells = (kRows<T> + 2 * kBorder) * kPitch;
  Real cells[kCells];

  USVS_DEVICE Real at(int y, int x) const { return cells[(y + kBorder) * kPitch + x + kBorder]; }

  // Sets each cell inside the map to value(y, x), and the others to zero.
  template <int kBlock, class F>
  USVS_DEVICE void fill(const Tile& tile, F value) {
#pragma unroll 1
    for (int i = threadIdx.x; i < kCells; i += kBlock) {
      const int y = i / kPitch - kBorder, x = i % kPitch - kBorder;
      cells[i] = tile.has(y, x) ? value(y, x) : Real(0);
    }
  }

  template <int kBlock>
  USVS_DEVICE void load(const Tile& tile, const Tensor& from) {
    constexpr int kInFlight = 13;  // a thread's reads
#pragma unroll 1
    for (int first = threadIdx.x; first < kCells; first += kInFlight * kBlock) {
      T values[kInFlight];
#pragma unroll
      for (int turn = 0; turn < kInFlight; ++turn) {
        const int i = first + turn * kBlock, y = i / kPitch - kBorder, x = i % kPitch - kBorder;
        values[turn] = i < kCells && tile.has(y, x) ? tile.cell<T>(from, y, x) : T(0.f);
      }
#pragma unroll
      for (int turn = 0; turn < kInFlight; ++turn) {
        if (first + turn * kBlock < kCells) cells[first + turn * kBlock] = values[turn];
      }
    }
  }

  // The filters at one cell, without their biases. A direction of -1 flips them.
  template <int kDirection>
  USVS_DEVICE Real square(const Real* filters, int y, int x) const {
    Real sum = 0;
#pragma unroll
    for (int i = 0; i < kSide * kSide; ++i) {
      const int dy = i / kSide - kNear, dx = i % kSide - kNear;
      sum += filters[kSquare + i] * at(y + kDirection * dy, x + kDirection * dx);
    }
    return sum;
  }

  template <int kDirection>
  USVS_DEVICE Real cross(const Real* filters, int y, int x) const {
    Real along = 0, down = 0;
#pragma unroll
    for (int i = 0; i < kArm; ++i) {
      along += filters[kCross + i] * at(y, x + kDirection * (i - kFar));
      down += filters[kCross + kArm + i] * at(y + kDirection * (i - kFar), x);
    }
    return along + down;
  }
};

template <class T>
USVS_DEVICE void load_filters(const Tensor& filters, const Tile& tile, RealOf<T>* to) {
  const int64_t n = filters.n == 1 ? 0 : tile.n;
  if (threadIdx.x < kCount) to[threadIdx.x] = *filters.at<T>(n, tile.c, threadIdx.x);
}

template <class T>
__global__ void __launch_bounds__(kThreads) forward(Tensor x, Tensor all_filters, Tensor out) {
  __shared__ Patch<T, kFar + kNear> input;
  __shared__ Patch<T, kFar> near;
  __shared__ RealOf<T> filters[kCount];
  int64_t plane = blockIdx.x;
  const int64_t index = take(plane, tiles_in_plane<T>(x));
  const Tile tile = tile_of<T>(x, plane, index);
  load_filters<T>(all_filters, tile, filters);
  input.template load<kThreads>(tile, x);
  __syncthreads();
  RealOf<T> square[kSquareBias + 1];
#pragma unroll
  for (int i = 0; i <= kSquareBias; ++i) square[i] = filters[i];
  near.template fill<kThreads>(tile, [&](int row, int column) {
    return square[kSquareBias] + input.template square<1>(square, row, column);
  });
  __syncthreads();

  constexpr int kOwnRows = kRows<T> * kWarp / kThreads;
  RealOf<T> sums[kOwnRows];
#pragma unroll
  for (int i = 0; i < kOwnRows; ++i) {
    sums[i] = filters[kCrossBias] + near.template cross<1>(filters, warp() * kOwnRows + i, lane());
  }
#pragma unroll
  for (int i = 0; i < kOwnRows; ++i) {
    const int row = warp() * kOwnRows + i;
    if (tile.has(row, lane())) tile.cell<T>(out, row, lane()) = T(sums[i]);
  }
}

// Adds up each of the threads' sums over the block.
template <class Real>
USVS_DEVICE void write_totals(const Real (&sums)[kCount], Real* to, int64_t step) {
  constexpr int kWarps = kBackwardThreads / kWarp;
  __shared__ Real of_warp[kWarps][kCount];
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    const Real total = sum_over_warp(sums[i]);
    if (lane() == 0) of_warp[warp()][i] = total;
  }
  __syncthreads();
  if (threadIdx.x >= kCount) return;
  Real total = 0;
  for (int i = 0; i < kWarps; ++i) total += of_warp[i][threadIdx.x];
  to[threadIdx.x * step] = total;
}

template <class T>
__global__ void __launch_bounds__(kBackwardThreads, sizeof(T) == 8 ? 1 : 3)
    backward(Tensor grad, Tensor x, Tensor all_filters, Tensor grad_x, Tensor grad_filters) {
  using Real = RealOf<T>;
  __shared__ Patch<T, kFar + kNear> error;
  __shared__ Patch<T, kNear> input, near_error;
  __shared__ Real filters[kCount];
  const Tile first = tile_of<T>(x, blockIdx.x, 0);
  load_filters<T>(all_filters, first, filters);
  Real sums[kCount] = {};
  for (int64_t index = 0; index < tiles_in_plane<T>(x); ++index) {
    const Tile tile = tile_of<T>(x, blockIdx.x, index);
    error.template load<kBackwardThreads>(tile, grad);
    input.template load<kBackwardThreads>(tile, x);
    __syncthreads();
    near_error.template fill<kBackwardThreads>(
        tile, [&](int row, int column) { return error.template cross<-1>(filters, row, column); });
    __syncthreads();
#pragma unroll 1
    for (int row = warp(), column = lane(); row < kRows<T>; row += kBackwardThreads / kWarp) {
      if (!tile.has(row, column)) continue;
      const Real near = filters[kSquareBias] + input.template square<1>(filters, row, column);
      const Real own_error = near_error.at(row, column);
#pragma unroll
      for (int i = 0; i < kSide * kSide; ++i) {
        sums[kSquare + i] +=
            own_error * input.at(row + i / kSide - kNear, column + i % kSide - kNear);
      }
#pragma unroll
      for (int i = 0; i < kArm; ++i) {
        sums[kCross + i] += near * error.at(row, column - (i - kFar));
        sums[kCross + kArm + i] += near * error.at(row - (i - kFar), column);
      }
      sums[kSquareBias] += own_error;
      sums[kCrossBias] += error.at(row, column);
      tile.cell<T>(grad_x, row, column) = T(near_error.template square<-1>(filters, row, column));
    }
    __syncthreads();
  }
  write_totals(sums, grad_filters.at<Real>(first.n, first.c), grad_filters.sh);
}

}  // namespace usvs::cuda::cross

// SLIC's rounds on the GPU (slic.h has the method). A thread takes a short stretch of one row of a
// cell, and meets the nine centres one at a time. It adds up pixels for as long as they choose the
// same centre, and hands the total over by integer atomics, whose order can't change the result.
#pragma once

#include "common/cuda.cuh"
#include "slic/slic.h"

namespace usvs::cuda::clustering {

using namespace slic_math;

// The batch, and the memory that the steps share. Each array has one part for each picture.
struct Batch {
  Grid grid;
  int64_t count;
  Lab* lab;
  Point* centres;
  int32_t* labels;

  USVS_HD int pixels() const { return grid.height * grid.width; }
};

// A centre's sums. Colour sums fit 32 bits, so two share each atomic.
struct Totals {
  unsigned long long l_and_a, b_and_count, x, y;
};

constexpr int kStretch = 4;

// The rows of each cell that a round looks at, and the stretches in each.
struct Sampling {
  int phase, step, rows, stretches;

  static Sampling of(const Grid& grid, int phase, int step) {
    return {phase, step, int(ceil_div(ceil_div(grid.height, grid.rows), step)),
            int(ceil_div(ceil_div(grid.width, grid.columns), kStretch))};
  }

  int64_t items(const Batch& batch) const {
    return batch.count * batch.grid.cells() * rows * stretches;
  }
};

static __device__ const LabTables kTables = make_lab_tables();

static __global__ void convert(Batch batch, Tensor images) {
  int64_t n = item_index();
  const int x = take(n, images.w), y = take(n, images.h);
  if (n >= batch.count) return;
  batch.lab[item_index()] =
      read_lab(kTables, images.at<uint8_t>(n, 0, y, x), images.c == 1 ? 0 : images.sc);
}

// Also empties the totals for the first round.
static __global__ void place_seeds(Batch batch, Totals* totals) {
  const Grid& grid = batch.grid;
  int64_t n = item_index();
  const int column = take(n, grid.columns), row = take(n, grid.rows);
  if (n >= batch.count) return;
  batch.centres[item_index()] = seed(grid, batch.lab + n * batch.pixels(), grid.width, row, column);
  totals[item_index()] = {};
}

// Adds each pixel to its nearest centre's `totals`, or without them writes that centre's number.
static __global__ void assign(Batch batch, Sampling sampling, Totals* totals) {
  const Grid& grid = batch.grid;
  int64_t n = item_index();
  const int stretch = take(n, sampling.stretches), column = take(n, grid.columns);
  const int line = take(n, sampling.rows), row = take(n, grid.rows);
  const int y = grid.top(row) + sampling.phase + line * sampling.step;
  const int begin = grid.left(column) + stretch * kStretch;
  const int end = lesser(begin + kStretch, grid.left(column + 1));
  if (n >= batch.count || y >= grid.top(row + 1) || begin >= end) return;

  const auto cell = [&](int slot) {
    return (row + slot_row(slot)) * grid.columns + column + slot_column(slot);
  };
  const int64_t start = n * batch.pixels() + y * grid.width + begin;
  Lab colors[kStretch];
  int32_t keys[kStretch];
#pragma unroll
  for (int i = 0; i < kStretch; ++i) {
    colors[i] = batch.lab[start + lesser(i, end - begin - 1)];
    keys[i] = INT32_MAX;
  }
  // The middle centre stands in for a missing one, and beats it on the tie.
#pragma unroll
  for (int slot = 0; slot < kSlots; ++slot) {
    const bool exists = grid.has(row + slot_row(slot), column + slot_column(slot));
    const Point centre = batch.centres[n * grid.cells() + cell(exists ? slot : 0)];
#pragma unroll
    for (int i = 0; i < kStretch; ++i) {
      keys[i] = lesser(keys[i], distance_key(grid.point(colors[i], begin + i, y), centre, slot));
    }
  }

  uint32_t l = 0, a = 0, b = 0, count = 0, x = 0;
#pragma unroll
  for (int i = 0; i < kStretch; ++i) {
    if (begin + i == end) break;
    const int slot = keys[i] & kSlotMask;
    if (!totals) {
      batch.labels[start + i] = cell(slot);
      continue;
    }
    l += lab_part(colors[i], 0), a += lab_part(colors[i], 1), b += lab_part(colors[i], 2);
    count += 1, x += begin + i;
    if (i + 1 < kStretch && begin + i + 1 < end && (keys[i + 1] & kSlotMask) == slot) continue;
    using Wide = unsigned long long;
    Totals& to = totals[n * grid.cells() + cell(slot)];
    atomicAdd(&to.l_and_a, l | Wide{a} << 32);
    atomicAdd(&to.b_and_count, b | Wide{count} << 32);
    atomicAdd(&to.x, Wide{x});
    atomicAdd(&to.y, Wide{count} * y);
    l = a = b = count = x = 0;
  }
}

// Also empties the totals for the next round.
static __global__ void move_centres(Batch batch, Totals* totals) {
  int64_t n = item_index();
  const int column = take(n, batch.grid.columns), row = take(n, batch.grid.rows);
  if (n >= batch.count) return;
  const Totals t = totals[item_index()];
  const Sums sums{uint32_t(t.l_and_a),
                  uint32_t(t.l_and_a >> 32),
                  uint32_t(t.b_and_count),
                  uint32_t(t.b_and_count >> 32),
                  int64_t(t.x),
                  int64_t(t.y)};
  move_centre(batch.grid, sums, row, column, batch.centres[item_index()]);
  totals[item_index()] = {};
}

}  // namespace usvs::cuda::clustering

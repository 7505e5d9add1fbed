// SLIC's last step on the GPU, by union-find over pixels. A parent is always an earlier pixel, so
// whatever the order of the threads, a piece's root is its first pixel. Only a root is ever hooked,
// by compare-and-swap; every other write just shortens a path. Merging then hooks each small piece
// to a large one, which stays a root, or to an earlier one, so it can't make a cycle.
//
// All kernels here take one thread for each pixel, in whole blocks for each picture.
#pragma once

#include "slic/slic.cuh"

namespace usvs::cuda::clustering {

struct Forest {
  int32_t* parents;
  int32_t* values;  // at a root, its piece's size, and later its place among its block's roots
  unsigned long long* merges;  // at a root, the lowest merge_key() on offer
  int32_t* offsets;  // for each block, its number of roots, and later the number before it
  int blocks;        // for each picture
};

// This thread's pixel, with every array moved to its picture.
struct Pixel {
  int index;
  bool real;
  int64_t picture, start;
  int32_t *labels, *parents, *values;

  USVS_DEVICE Pixel(const Batch& batch, const Forest& forest)
      : index(blockIdx.x % forest.blocks * kThreads + threadIdx.x),
        real(index < batch.pixels()),
        picture(blockIdx.x / forest.blocks),
        start(picture * batch.pixels()),
        labels(batch.labels + start),
        parents(forest.parents + start),
        values(forest.values + start) {}

  // The lanes beside this one that are in the same row and cell.
  USVS_DEVICE Run run(int width) const {
    return Run::of(real ? static_cast<long long>(index / width) << 32 | labels[index] : -1);
  }
};

USVS_DEVICE int find_root(volatile int32_t* parents, int at) {
  for (int parent = parents[at]; parent != at;) {
    const int grandparent = parents[parent];
    if (grandparent != parent) parents[at] = grandparent;
    at = parent, parent = grandparent;
  }
  return at;
}

USVS_DEVICE void join(int32_t* parents, int a, int b) {
  while (true) {
    a = find_root(parents, a), b = find_root(parents, b);
    const int later = greater(a, b), earlier = lesser(a, b);
    if (a == b) return;
    a = atomicCAS(&parents[later], later, earlier), b = earlier;
    if (a == later) return;
  }
}

static __global__ void start_runs(Batch batch, Forest forest) {
  const Pixel p(batch, forest);
  const Run run = p.run(batch.grid.width);
  if (!p.real) return;
  p.parents[p.index] = p.index - run.before, p.values[p.index] = 0;
  forest.merges[p.start + p.index] = kNoMerge;
}

static __global__ void join_runs(Batch batch, Forest forest) {
  const Pixel p(batch, forest);
  if (!p.real) return;
  const int i = p.index, width = batch.grid.width;
  const auto same = [&](int back) { return p.labels[i - back] == p.labels[i]; };
  const bool with_left = i % width > 0 && same(1);
  if (with_left && lane() == 0) join(p.parents, i, i - 1);
  // Where the pixels to the left already join the two rows, this one need not.
  if (i >= width && same(width) && !(with_left && same(width + 1))) join(p.parents, i, i - width);
}

static __global__ void measure_pieces(Batch batch, Forest forest) {
  const Pixel p(batch, forest);
  const Run run = p.run(batch.grid.width);
  if (p.real && run.before == 0) atomicAdd(&p.values[find_root(p.parents, p.index)], run.length);
}

// Where a small piece and a large one meet in a row, offers the large one to the small.
static __global__ void offer_merges(Batch batch, Forest forest) {
  const Pixel p(batch, forest);
  const int i = p.index;
  if (!p.real || i % batch.grid.width == 0 || p.labels[i] == p.labels[i - 1]) return;
  const int right = find_root(p.parents, i), left = find_root(p.parents, i - 1);
  const bool right_is_small = p.values[right] < batch.grid.min_size;
  if (right_is_small == (p.values[left] < batch.grid.min_size)) return;
  const Point* centres = batch.centres + p.picture * batch.grid.cells();
  const unsigned long long key =
      merge_key(centres[p.labels[i]], centres[p.labels[i - 1]], right_is_small ? left : right);
  atomicMin(&forest.merges[p.start + (right_is_small ? right : left)], key);
}

// The sum of `value` over the block's earlier threads. The whole block must ask, and only once.
USVS_DEVICE int sum_before(int value, int& total) {
  __shared__ int of_warp[kThreads / kWarp];
  int through = sum_through_lane(value);
  if (lane() == kWarp - 1) of_warp[warp()] = through;
  __syncthreads();
  total = 0;
  for (int i = 0; i < kThreads / kWarp; ++i) {
    if (i == warp()) through += total;
    total += of_warp[i];
  }
  return through - value;
}

// Hooks each small piece to its neighbour, and numbers the other roots within their block.
static __global__ void merge_pieces(Batch batch, Forest forest) {
  const Grid& grid = batch.grid;
  const Pixel p(batch, forest);
  bool root = p.real && p.parents[p.index] == p.index;
  if (root && p.values[p.index] < grid.min_size) {
    const uint64_t offer = forest.merges[p.start + p.index];
    const int step =
        fallback_step(grid, p.labels + p.index, p.index % grid.width, p.index / grid.width);
    const int parent = offer != kNoMerge ? int32_t(offer) : p.index - step;
    p.parents[p.index] = parent;
    root = parent == p.index;
  }
  int total;
  const int place = sum_before(root, total);
  if (root) p.values[p.index] = place;
  if (threadIdx.x == 0) forest.offsets[blockIdx.x] = total;
}

// This one takes one block for each picture.
static __global__ void accumulate_offsets(Forest forest) {
  int32_t* offsets = forest.offsets + int64_t{blockIdx.x} * forest.blocks;
  const int share = ceil_div(forest.blocks, kThreads), begin = threadIdx.x * share;
  const int end = lesser(begin + share, forest.blocks);
  int own = 0, total;
  for (int i = begin; i < end; ++i) own += offsets[i];
  int before = sum_before(own, total);
  for (int i = begin; i < end; ++i) {
    const int count = offsets[i];
    offsets[i] = before, before += count;
  }
}

static __global__ void write_labels(Batch batch, Forest forest) {
  const Pixel p(batch, forest);
  if (!p.real) return;
  const int root = find_root(p.parents, p.index);
  const int before = forest.offsets[p.picture * forest.blocks + root / kThreads];
  p.labels[p.index] = batch.grid.first_label + before + p.values[root];
}

}  // namespace usvs::cuda::clustering

// Each transform is M * tile * M' with M known at compile time, on vectors of channels. A job is
// one row of tiles for a run of channels, staged as (row, column, channel) whatever the map's
// layout. The vertical half is done once for the whole row, as neighbouring windows overlap.
#include "conv7x7/conv7x7.h"

#include <algorithm>

#include "common/copy.h"
#include "common/parallel.h"
#include "conv7x7/matrices.h"

namespace usvs::USVS_ISA {
namespace {

using namespace winograd;

constexpr int64_t kRun = 80;  // channels in a job

// to = M * from, for `count` columns side by side. Zeros of M cost nothing.
template <const auto& M>
void apply(float* to, int64_t to_step, const float* from, int64_t from_step, int64_t count) {
  for_vectors<float>(count, [&](int64_t at, int64_t left) USVS_LAMBDA_INLINE {
    Floats in[M.columns];
    USVS_UNROLL
    for (int j = 0; j < M.columns; ++j) in[j] = load_some(from + j * from_step + at, left);
    USVS_UNROLL
    for (int i = 0; i < M.rows; ++i) {
      Floats sum = -Floats{};  // adding to -0 changes nothing, so the compiler drops it
      USVS_UNROLL
      for (int j = 0; j < M.columns; ++j) {
        if (M.at[i][j] != 0) sum += float(M.at[i][j]) * in[j];
      }
      store_some(to + i * to_step + at, sum, left);
    }
  });
}

struct Job {
  Tensor part, staged;  // the cells of the map that the row of tiles covers, and their place
  float *cells, *halves, *tiles;
  int64_t first, channels, across, pitch;
};

// Windows of `size` start every `step` cells, the first `margin` before the map's edge.
template <class F>
void for_jobs(const Context& context, const Tensor& map, int64_t first_row, const Tensor& tiles,
              int size, int step, int margin, F body) {
  const int64_t down = ceil_div(map.h, step), across = ceil_div(map.w, step);
  const int64_t runs = ceil_div(map.c, kRun), width = (across - 1) * step + size;
  const int64_t cost = across * lesser(kRun, map.c) * kProducts * kProducts;
  parallel_for(context, tiles.c / across * runs, cost, [&](int64_t begin, int64_t end) {
    const Buffer<float> cells(size * width * kRun), halves(kProducts * width * kRun);
    for (int64_t item = begin; item < end; ++item) {
      const int64_t row = first_row + item / runs, first = item % runs * kRun;
      const int64_t channels = lesser(kRun, map.c - first), pitch = width * channels;
      const int64_t origin = row % down * step - margin, top = greater<int64_t>(origin, 0);
      const Tensor part = map.channels(row / down, first, channels)
                              .window(top, 0, lesser(origin + size, map.h) - top, map.w);
      float* corner = &cells[(top - origin) * pitch + margin * channels];
      body(Job{part, scratch_like(part, corner, 1, pitch, channels), cells.get(), halves.get(),
               tiles.at<float>(0, item / runs * across, first), first, channels, across, pitch});
    }
  });
}

template <const auto& M>
void forward(const Context& context, const Tensor& map, int64_t row, const Tensor& tiles, int step,
             int margin, bool flip = false) {
  for_jobs(context, map, row, tiles, M.columns, step, margin, [&](const Job& job) {
    if (job.part.pixels() * job.channels < M.columns * job.pitch) {
      std::fill_n(job.cells, M.columns * job.pitch, 0.f);
    }
    copy(job.staged, job.part);
    const int64_t sign = flip ? -1 : 1, start = flip ? M.columns - 1 : 0;
    apply<M>(job.halves, job.pitch, job.cells + start * job.pitch, sign * job.pitch, job.pitch);
    for (int i = 0; i < kProducts; ++i) {
      for (int64_t tile = 0; tile < job.across; ++tile) {
        apply<M>(job.tiles + i * kProducts * tiles.sn + tile * tiles.sc, tiles.sn,
                 job.halves + i * job.pitch + (tile * step + start) * job.channels,
                 sign * job.channels, job.channels);
      }
    }
  });
}

template <const auto& M>
void backward(const Context& context, const Tensor& tiles, const Tensor& bias, int64_t row,
              const Tensor& map) {
  for_jobs(context, map, row, tiles, M.rows, M.rows, 0, [&](const Job& job) {
    for (int i = 0; i < kProducts; ++i) {
      for (int64_t tile = 0; tile < job.across; ++tile) {
        apply<M>(job.halves + i * job.pitch + tile * M.rows * job.channels, job.channels,
                 job.tiles + i * kProducts * tiles.sn + tile * tiles.sc, tiles.sn, job.channels);
      }
    }
    apply<M>(job.cells, job.pitch, job.halves, job.pitch, job.pitch);
    if (bias.data) {
      float spare[kRun];
      const float* add = Line(bias, bias.offset(0, job.first), job.channels, bias.sc).read(spare);
      for (int64_t at = 0; at < M.rows * job.pitch; at += job.channels) {
        for (int64_t c = 0; c < job.channels; ++c) job.cells[at + c] += add[c];
      }
    }
    copy(job.part, job.staged);
  });
}

}  // namespace

void to_tiles(const Context& context, const Tensor& map, int transform, int64_t first_row,
              const Tensor& tiles) {
  switch (Transform(transform)) {
    case Transform::input:
      return forward<kInput>(context, map, first_row, tiles, kTile, kFilter / 2);
    case Transform::output:
      return forward<kOutput>(context, map, first_row, tiles, kTile, 0);
    default:
      const bool flip = Transform(transform) == Transform::flipped_filter;
      return forward<kWeights>(context, map, first_row, tiles, kFilter, 0, flip);
  }
}

void from_tiles(const Context& context, const Tensor& tiles, int transform, const Tensor& bias,
                int64_t first_row, const Tensor& map) {
  Transform(transform) == Transform::output
      ? backward<kOutputBack>(context, tiles, bias, first_row, map)
      : backward<kWeightsBack>(context, tiles, bias, first_row, map);
}

}  // namespace usvs::USVS_ISA

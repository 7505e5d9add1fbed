// One plane at a time, while it is in cache: a pass for the sum and the max, then a selection.
// Contiguous float planes are read in place; others are first brought to scratch, a cache line's
// worth of channels together when the channels are what lies side by side.
#include "median_pool/median_pool.h"

#include "common/copy.h"
#include "median_pool/select.h"

namespace usvs::USVS_ISA {
namespace {

template <class Real>
struct Pooled {
  Real mean, max, median;
};

template <class Real>
Pooled<Real> sum_and_max(const Real* values, int64_t count) {
  constexpr int lanes = kLanesOf<Real>, step = 4 * lanes;
  Vec<Real> highs[4];
  for (auto& high : highs) high = splat(values[0]);
  double total = 0;
  int64_t i = 0;
  while (i + step <= count) {
    Vec<Real> sums[4] = {};  // emptied often, so that rounding doesn't grow with the plane
    for (const int64_t end = lesser<int64_t>(count - step, i + 63 * step); i <= end; i += step) {
      USVS_UNROLL
      for (int j = 0; j < 4; ++j) {
        const Vec<Real> v = load(values + i + j * lanes);
        sums[j] += v;
        highs[j] = greater(highs[j], v);
      }
    }
    total += sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
  }
  Real max = max_lane(greater(greater(highs[0], highs[1]), greater(highs[2], highs[3])));
  for (; i < count; ++i) total += values[i], max = greater(max, values[i]);
  return {Real(total / count), max, 0};
}

template <class Real>
Pooled<Real> pool_plane(const Real* values, int64_t count, Selector& selector) {
  Pooled<Real> pooled = sum_and_max(values, count);
  const int64_t rank = (count - 1) / 2;
  if (std::isfinite(pooled.mean)) {
    if constexpr (std::is_same_v<Real, float>) {
      pooled.median = selector.select(values, count, rank, pooled.mean);
      return pooled;
    }
  } else if (std::any_of(values, values + count, [](Real v) { return v != v; })) {
    return {pooled.mean, pooled.mean, pooled.mean};
  }
  const Buffer<Real> order(count);
  std::copy_n(values, count, order.get());
  std::nth_element(order.get(), order.get() + rank, order.get() + count);
  pooled.median = order[rank];
  return pooled;
}

template <class Real>
void pool(const Context& context, const Tensor& x, const Tensor& mean, const Tensor& max,
          const Tensor& median) {
  constexpr int kMostTogether = 16;
  const int64_t count = x.pixels(), pitch = round_up(count, 16) + 16;
  const bool in_place = x.dtype == kDType<Real> && x.flat() && x.pixel_stride() == 1;
  const bool few_planes = x.n * x.c < kMostTogether * context.threads;
  const int64_t together = few_planes ? ceil_div(x.c, context.threads) : kMostTogether;
  const int64_t width = lesser<int64_t>(together, kMostTogether), groups = ceil_div(x.c, width);
  const int64_t staged = x.channels_last() ? width : 1;

  parallel_for(context, x.n * groups, width * count, [&](int64_t begin, int64_t end) {
    const Buffer<Real> scratch(in_place ? 0 : staged * pitch);
    Selector selector(std::is_same_v<Real, float> ? count : 0);
    for (int64_t item = begin; item < end; ++item) {
      const int64_t n = item / groups, first = item % groups * width;
      const int64_t channels = lesser(width, x.c - first);
      Real means[kMostTogether], maxes[kMostTogether], medians[kMostTogether];
      for (int64_t c = 0; c < channels; ++c) {
        if (!in_place && c % staged == 0) {
          const Tensor planes = x.channels(n, first + c, lesser(staged, channels));
          copy(scratch_like(planes, scratch.get(), pitch, x.w, 1), planes);
        }
        const Real* values = in_place ? x.at<Real>(n, first + c) : &scratch[c % staged * pitch];
        const Pooled<Real> pooled = pool_plane(values, count, selector);
        means[c] = pooled.mean, maxes[c] = pooled.max, medians[c] = pooled.median;
      }
      Line(mean, mean.offset(n, first), channels, mean.sc).write(means);
      Line(max, max.offset(n, first), channels, max.sc).write(maxes);
      Line(median, median.offset(n, first), channels, median.sc).write(medians);
    }
  });
}

}  // namespace

void median_pool(const Context& context, const Tensor& x, const Tensor& mean, const Tensor& max,
                 const Tensor& median) {
  with_real(x.dtype, [&](auto real) { pool<decltype(real)>(context, x, mean, max, median); });
}

}  // namespace usvs::USVS_ISA

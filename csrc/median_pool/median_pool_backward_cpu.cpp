// Two sweeps over a piece of x that stays in cache: count the cells equal to the max and to the
// median, then write each cell's share. A piece is a plane, or, in channels-last, a run of channels
// whose lanes count separately. NaN equals nothing, so a NaN plane gets the mean's gradient alone.
#include "common/copy.h"
#include "common/parallel.h"
#include "median_pool/median_pool.h"

namespace usvs::USVS_ISA {
namespace {

struct Arguments {
  const Tensor &x, &max, &median, &grad_mean, &grad_max, &grad_median, &grad_x;
};

// What a vector of cells is compared with, and what each gets.
template <class Real>
struct Shares {
  using V = Vec<Real>;
  using Counts = Vec<IntLike<Real>>;
  V max, median, of_mean, of_max, of_median;
  Counts maxes = Counts{}, medians = Counts{};

  static Shares of_channels(const Arguments& a, int64_t n, int64_t first) {
    const auto get = [&](const Tensor& t) { return load_channels<Real>(t, n, first); };
    const V of_mean = get(a.grad_mean) / Real(a.x.pixels());
    return {get(a.max), get(a.median), of_mean, get(a.grad_max), get(a.grad_median)};
  }

  Shares of_lane(int i) const {
    const auto get = [&](V v) { return splat<Real>(v[i]); };
    return {get(max), get(median), get(of_mean), get(of_max), get(of_median)};
  }

  void count(V x) { maxes -= x == max, medians -= x == median; }

  void divide() {
    of_max /= __builtin_convertvector(maxes, V);
    of_median /= __builtin_convertvector(medians, V);
  }

  V gradient(V x) const {
    return of_mean + (x == max ? of_max : V{}) + (x == median ? of_median : V{});
  }
};

template <class Real>
void by_plane(const Context& context, const Arguments& a) {
  constexpr int lanes = kLanesOf<Real>;
  const Tensor &x = a.x, &out = a.grad_x;
  const bool flat = x.flat() && out.flat();
  const int64_t rows = flat ? 1 : x.h, length = x.pixels() / rows, groups = ceil_div(x.c, lanes);
  const auto line = [&](const Tensor& t, int64_t n, int64_t c, int64_t y) {
    return Line(t, t.offset(n, c, y), length, flat ? t.pixel_stride() : t.sw);
  };
  parallel_for(context, x.n * groups, lanes * x.pixels(), [&](int64_t begin, int64_t end) {
    const Buffer<Real> spare(length);
    for (int64_t item = begin; item < end; ++item) {
      const int64_t n = item / groups, first = item % groups * lanes;
      const Shares<Real> group = Shares<Real>::of_channels(a, n, first);
      for (int64_t c = first; c < lesser(x.c, first + lanes); ++c) {
        Shares<Real> shares = group.of_lane(c - first);
        for (int64_t y = 0; y < rows; ++y) {
          const Real* values = line(x, n, c, y).read(spare.get());
          for (int64_t i = 0; i < length; i += lanes) {
            shares.count(load_some(values + i, length - i, Real(NAN)));
          }
        }
        shares.maxes = splat(sum_lanes(shares.maxes));
        shares.medians = splat(sum_lanes(shares.medians));
        shares.divide();
        for (int64_t y = 0; y < rows; ++y) {
          const Real* values = line(x, n, c, y).read(spare.get());
          Real* result = line(out, n, c, y).place(spare.get());
          for (int64_t i = 0; i < length; i += lanes) {
            store_some(result + i, shares.gradient(load_some(values + i, length - i)), length - i);
          }
          line(out, n, c, y).write(result);
        }
      }
    }
  });
}

template <class Real>
void by_pixel(const Context& context, const Arguments& a) {
  constexpr int lanes = kLanesOf<Real>, kMostVectors = 32;
  const Tensor &x = a.x, &out = a.grad_x;
  const int64_t share = round_up(ceil_div(x.c, ceil_div(context.threads, x.n)), 16);
  const int64_t width = lesser<int64_t>(share, kMostVectors * lanes), groups = ceil_div(x.c, width);
  parallel_for(context, x.n * groups, width * x.pixels(), [&](int64_t begin, int64_t end) {
    Shares<Real> shares[kMostVectors];
    const Buffer<Real> spare(width);
    for (int64_t item = begin; item < end; ++item) {
      const int64_t n = item / groups, first = item % groups * width;
      const int64_t length = lesser(width, x.c - first), vectors = ceil_div(length, lanes);
      const auto sweep = [&](auto visit) {
        for (int64_t y = 0; y < x.h; ++y) {
          for (int64_t col = 0; col < x.w; ++col) {
            const Line from(x, x.offset(n, first, y, col), length, x.sc);
            visit(from.read(spare.get()), Line(out, out.offset(n, first, y, col), length, out.sc));
          }
        }
      };
      for (int v = 0; v < vectors; ++v) {
        shares[v] = Shares<Real>::of_channels(a, n, first + v * lanes);
      }
      sweep([&](const Real* values, const Line&) {
        for (int64_t i = 0; i < length; i += lanes) {
          shares[i / lanes].count(load_some(values + i, length - i));
        }
      });
      for (int v = 0; v < vectors; ++v) shares[v].divide();
      sweep([&](const Real* values, const Line& to) {
        Real* result = to.place(spare.get());
        for (int64_t i = 0; i < length; i += lanes) {
          const Vec<Real> gradient = shares[i / lanes].gradient(load_some(values + i, length - i));
          store_some(result + i, gradient, length - i);
        }
        to.write(result);
      });
    }
  });
}

}  // namespace

void median_pool_backward(const Context& context, const Tensor& x, const Tensor& max,
                          const Tensor& median, const Tensor& grad_mean, const Tensor& grad_max,
                          const Tensor& grad_median, const Tensor& grad_x) {
  const Arguments a{x, max, median, grad_mean, grad_max, grad_median, grad_x};
  with_real(x.dtype, [&](auto real) {
    using Real = decltype(real);
    grad_x.channels_last() ? by_pixel<Real>(context, a) : by_plane<Real>(context, a);
  });
}

}  // namespace usvs::USVS_ISA

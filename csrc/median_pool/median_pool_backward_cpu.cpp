// Two sweeps over a piece of x that stays in cache: count the cells equal to the max and to the
// median, then write each cell's share. A piece is a plane, or, in channels-last, an image, in
// which lanes count separately. NaN equals nothing, so a NaN plane gets the mean's gradient alone.
#include "common/staged.h"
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
  parallel_for(context, x.n * groups, lanes * x.pixels(),
               [&](int64_t begin, int64_t end) USVS_FLATTEN {
                 const Buffer<Real> spare(length);
                 for (int64_t item = begin; item < end; ++item) {
                   const int64_t n = item / groups, first = item % groups * lanes;
                   const Shares<Real> group = Shares<Real>::of_channels(a, n, first);
                   for (int64_t c = first; c < lesser(x.c, first + lanes); ++c) {
                     Shares<Real> shares = group.of_lane(c - first);
                     for (int64_t y = 0; y < rows; ++y) {
                       const Real* values = line(x, n, c, y).read(spare.get());
                       for_vectors<Real>(length, [&](int64_t i, int64_t left) {
                         shares.count(load_some(values + i, left, Real(NAN)));
                       });
                     }
                     shares.maxes = splat(sum_lanes(shares.maxes));
                     shares.medians = splat(sum_lanes(shares.medians));
                     shares.divide();
                     for (int64_t y = 0; y < rows; ++y) {
                       const Real* values = line(x, n, c, y).read(spare.get());
                       Real* result = line(out, n, c, y).place(spare.get());
                       for_vectors<Real>(length, [=](int64_t i, int64_t left) {
                         store_some(result + i, shares.gradient(load_some(values + i, left)), left);
                       });
                       line(out, n, c, y).write(result);
                     }
                   }
                 }
               });
}

template <class Real>
void by_pixel(const Context& context, const Arguments& a) {
  constexpr int lanes = kLanesOf<Real>;
  constexpr int64_t kBurst = 8, kParts = 8;
  const int64_t channels = a.x.c, pixels = a.x.pixels(), vectors = ceil_div(channels, lanes);
  for_images(context, a.x, [&](const Context& inner, int64_t n) {
    const Staged<Real> image(a.x, n, true), result(a.grad_x, n, true);
    const Real* values = image.load();
    // Each part of the pixels counts in its own copy. A vector's shares stay in registers for a
    // burst of pixels.
    const Buffer<Shares<Real>> shares(kParts * vectors);
    const auto sweep = [&](bool counting) {
      parallel_for(
          inner, kParts, channels * pixels / kParts, [&](int64_t part, int64_t end) USVS_FLATTEN {
            Shares<Real>* all = &shares[counting ? part * vectors : 0];
            Real* out = result.get();
            const int64_t stop = pixels * end / kParts * channels, step = channels;
            for (int64_t at = pixels * part / kParts * step; at < stop; at += kBurst * step) {
              for_vectors<Real>(step, [=](int64_t c, int64_t left) {
                Shares<Real> own = all[c / lanes];
                const int64_t last = lesser(stop, at + kBurst * step);
                if (counting) {
                  for (int64_t i = at + c; i < last; i += step)
                    own.count(load_some(values + i, left));
                  all[c / lanes].maxes = own.maxes, all[c / lanes].medians = own.medians;
                  return;
                }
                for (int64_t i = at + c; i < last; i += step) {
                  store_some(out + i, own.gradient(load_some(values + i, left)), left);
                }
              });
            }
          });
    };
    for (int64_t v = 0; v < kParts * vectors; ++v) {
      shares[v] = v < vectors ? Shares<Real>::of_channels(a, n, v * lanes) : shares[v - vectors];
    }
    sweep(true);
    for (int64_t v = vectors; v < kParts * vectors; ++v) {
      shares[v % vectors].maxes += shares[v].maxes,
          shares[v % vectors].medians += shares[v].medians;
    }
    for (int64_t v = 0; v < vectors; ++v) shares[v].divide();
    sweep(false);
    result.save();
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

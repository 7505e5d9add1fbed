// An image is a volume whose axes are named in memory order, whatever its layout: `outer`, `middle`
// and `inner`. All work is two sweeps along its inner rows, one that folds an axis away and one
// that maps cells. Side tensors are small, and are turned to that order first.
#include "axis_attention/axis_attention.h"

#include <algorithm>

#include "common/staged.h"

namespace usvs::USVS_ISA {
namespace {

enum Axis { kOuter, kMiddle, kInner };

// A row of the volume: where it starts there, and in each axis's side plane.
struct Row {
  int64_t start, side[3];
};

// Up to a vector of cells.
template <class Real>
struct Cells {
  const Row& row;
  int64_t at, left;

  USVS_INLINE Vec<Real> of(const Real* volume) const {
    return load_some(volume + row.start + at, left);
  }
  USVS_INLINE Vec<Real> of(const Real* plane, int axis) const {
    const Real* values = plane + row.side[axis];
    return axis == kInner ? splat(*values) : load_some(values + at, left);
  }
};

template <class Real>
class Volume {
 public:
  using V = Vec<Real>;
  static constexpr int lanes = kLanesOf<Real>;

  Volume(const Context& context, const Tensor& like, int64_t n)
      : context_(context),
        n_(n),
        by_pixel_(like.channels_last()),
        sizes_(by_pixel_ ? std::array{like.h, like.w, like.c}
                         : std::array{like.c, like.h, like.w}) {}

  int64_t length(int axis) const { return sizes_[axis]; }
  int64_t area(int axis) const { return sizes_[(axis + 1) % 3] * sizes_[(axis + 2) % 3]; }
  int64_t depth(const Sides& sides, int axis) const { return side(sides, axis).c; }
  Staged<Real> stage(const Tensor& t) const { return {t, n_, by_pixel_}; }

  // One plane of a side tensor. A plane that it lacks is filled with `absent`.
  Buffer<Real> read(const Sides& sides, int axis, int64_t plane, Real absent = 0) const {
    Buffer<Real> values(area(axis));
    if (plane < 0 || plane >= depth(sides, axis)) {
      std::fill_n(values.get(), area(axis), absent);
    } else {
      const Tensor from = matrix(sides, axis, plane);
      copy(scratch_like(from, values.get(), from.w, 0, 1), from);
    }
    return values;
  }

  void write(const Sides& sides, int axis, int64_t plane, Real* values) const {
    const Tensor to = matrix(sides, axis, plane);
    copy(to, scratch_like(to, values, to.w, 0, 1));
  }

  template <class F>
  void map(Real* out, F value) const {
    for_rows(false, [=](const Row& row, int64_t count) {
      for_cells(row, count, [&](const Cells<Real>& cells) {
        store_some(out + row.start + cells.at, value(cells), cells.left);
      });
    });
  }

  // The sum of value(cells) over an axis, and its max too if `highs` is given.
  template <int axis, class F, class Highs = std::nullptr_t>
  Buffer<Real> fold(F value, Highs highs = nullptr) const {
    constexpr bool with_max = std::is_pointer_v<Highs>;
    Buffer<Real> totals(area(axis));
    Real* sums = totals.get();
    std::fill_n(sums, area(axis), 0);
    if constexpr (with_max) std::fill_n(highs, area(axis), -INFINITY);
    for_rows(axis == kOuter, [=](const Row& row, int64_t count) {
      V sum{}, high = splat<Real>(-INFINITY);
      for_cells(row, count, [&](const Cells<Real>& cells) {
        const V v = value(cells);
        if constexpr (axis == kInner) {
          const auto real = kLaneNumbers<V> < IntLike<Real>(lesser<int64_t>(cells.left, lanes));
          sum += real ? v : V{};
          high = real ? greater(high, v) : high;
        } else {
          const int64_t at = row.side[axis] + cells.at;
          store_some(sums + at, cells.of(sums, axis) + v, cells.left);
          if constexpr (with_max)
            store_some(highs + at, greater(cells.of(highs, axis), v), cells.left);
        }
      });
      if constexpr (axis == kInner) sums[row.side[axis]] = sum_lanes(sum);
      if constexpr (axis == kInner && with_max) highs[row.side[axis]] = max_lane(high);
    });
    return totals;
  }

 private:
  const Tensor& side(const Sides& sides, int axis) const { return sides[(axis + by_pixel_) % 3]; }

  // A side plane with its rows as channels, the form in which copy() transposes quickly.
  Tensor matrix(const Sides& sides, int axis, int64_t plane) const {
    const Tensor t = side(sides, axis).channels(n_, plane, 1);
    if (by_pixel_ && axis != kInner) return {t.data, t.dtype, 1, t.w, 1, t.h, 0, t.sw, 0, t.sh};
    return {t.data, t.dtype, 1, t.h, 1, t.w, 0, t.sh, 0, t.sw};
  }

  // Threads split the outer axis, or the middle one when the outer is being folded.
  template <class F>
  void for_rows(bool split_middle, F visit) const {
    const int64_t outer = sizes_[kOuter], middle = sizes_[kMiddle], inner = sizes_[kInner];
    const int split = split_middle ? kMiddle : kOuter;
    parallel_for(
        context_, length(split), area(split), [=](int64_t begin, int64_t end) USVS_FLATTEN {
          for (int64_t a = split_middle ? 0 : begin; a < (split_middle ? outer : end); ++a) {
            for (int64_t b = split_middle ? begin : 0; b < (split_middle ? end : middle); ++b) {
              visit(Row{(a * middle + b) * inner, {b * inner, a * inner, a * middle + b}}, inner);
            }
          }
        });
  }

  template <class F>
  static USVS_INLINE void for_cells(const Row& row, int64_t count, F visit) {
    for_vectors<Real>(count, [&](int64_t at, int64_t left) { visit(Cells<Real>{row, at, left}); });
  }

  const Context& context_;
  const int64_t n_;
  const bool by_pixel_;
  const std::array<int64_t, 3> sizes_;
};

template <class F>
void for_axes(F body) {
  body(std::integral_constant<int, kOuter>{});
  body(std::integral_constant<int, kMiddle>{});
  body(std::integral_constant<int, kInner>{});
}

// Calls body(volume, Real{}) for each image.
template <class F>
void for_volumes(const Context& context, const Tensor& like, F body) {
  with_real(like.dtype, [&](auto real) {
    for_images(context, like, [&](const Context& inner, int64_t n) {
      body(Volume<decltype(real)>(inner, like, n), real);
    });
  });
}

// One plane of each of the three side tensors.
template <class Real>
struct Planes {
  Buffer<Real> owned[3];

  template <class F>
  explicit Planes(F make) : owned{make(kOuter), make(kMiddle), make(kInner)} {}
  std::array<Real*, 3> get() const { return {owned[0].get(), owned[1].get(), owned[2].get()}; }
};

template <class Real>
void gate(const Volume<Real>& volume, const Real* x, std::array<Real*, 3> gates, bool product,
          const Tensor& out) {
  const Staged<Real> result = volume.stage(out);
  volume.map(result.get(), [=](const Cells<Real>& cells) {
    const auto at = [&](int axis) { return cells.of(gates[axis], axis); };
    return cells.of(x) * (product ? at(0) * at(1) * at(2) : (at(0) + at(1) + at(2)) * Real(1. / 3));
  });
  result.save();
}

}  // namespace

void axis_pool(const Context& context, const Tensor& x, const Sides& pooled) {
  for_volumes(context, x, [&](const auto& volume, auto real) {
    using Real = decltype(real);
    const Staged<Real> image = volume.stage(x);
    const auto value = [values = image.load()](const Cells<Real>& c) { return c.of(values); };
    for_axes([&](auto axis) {
      const int64_t depth = volume.depth(pooled, axis), area = volume.area(axis);
      if (depth == 0) return;
      const Buffer<Real> highs(depth == 2 ? area : 0);
      const Buffer<Real> sums = depth == 2 ? volume.template fold<axis()>(value, highs.get())
                                           : volume.template fold<axis()>(value);
      const Real length = volume.length(axis);
      for (int64_t i = 0; i < area; ++i) sums[i] /= length;
      volume.write(pooled, axis, depth - 1, sums.get());
      if (depth < 2) return;
      for (int64_t i = 0; i < area; ++i) highs[i] = sums[i] != sums[i] ? sums[i] : highs[i];
      volume.write(pooled, axis, 0, highs.get());
    });
  });
}

void axis_pool_backward(const Context& context, const Tensor& x, const Sides& pooled,
                        const Sides& grad_pooled, bool add, const Tensor& grad_x) {
  for_volumes(context, grad_x, [&](const auto& volume, auto real) {
    using Real = decltype(real);
    using V = Vec<Real>;
    const auto planes = [&](const Sides& sides, int from_end) {
      return Planes<Real>(
          [&](int axis) { return volume.read(sides, axis, volume.depth(sides, axis) - from_end); });
    };
    const Planes<Real> maxes = planes(pooled, 2), max_grads = planes(grad_pooled, 2);
    const Planes<Real> mean_grads = planes(grad_pooled, 1);
    const auto highs = maxes.get(), of_max = max_grads.get(), of_mean = mean_grads.get();
    const bool any_max = pooled[0].c == 2 || pooled[1].c == 2 || pooled[2].c == 2;
    const Staged<Real> image = volume.stage(x), result = volume.stage(grad_x);
    const Real* values = any_max ? image.load() : nullptr;
    for_axes([&](auto axis) {
      const int64_t area = volume.area(axis);
      const Real length = volume.length(axis);
      for (int64_t i = 0; i < area; ++i) of_mean[axis][i] /= length;
      if (volume.depth(pooled, axis) < 2) return;
      const Buffer<Real> ties = volume.template fold<axis()>([=](const Cells<Real>& cells) {
        return cells.of(values) == cells.of(highs[axis], axis) ? splat<Real>(1) : V{};
      });
      for (int64_t i = 0; i < area; ++i) of_max[axis][i] /= ties[i];
    });
    const Real* earlier = add ? result.load() : nullptr;
    volume.map(result.get(), [=](const Cells<Real>& cells) {
      V total = earlier ? cells.of(earlier) : V{};
      USVS_UNROLL
      for (int axis = 0; axis < 3; ++axis) {
        total += cells.of(of_mean[axis], axis);
        if (!values) continue;
        total +=
            cells.of(values) == cells.of(highs[axis], axis) ? cells.of(of_max[axis], axis) : V{};
      }
      return total;
    });
    result.save();
  });
}

void axis_gate(const Context& context, const Tensor& x, const Sides& gates, bool product,
               const Tensor& out) {
  for_volumes(context, out, [&](const auto& volume, auto real) {
    const Planes<decltype(real)> planes([&](int axis) { return volume.read(gates, axis, 0, 1); });
    gate(volume, volume.stage(x).load(), planes.get(), product, out);
  });
}

void axis_gate_backward(const Context& context, const Tensor& grad, const Tensor& x,
                        const Sides& gates, bool product, const Tensor& grad_x,
                        const Sides& grad_gates) {
  for_volumes(context, grad_x, [&](const auto& volume, auto real) {
    using Real = decltype(real);
    const Planes<Real> planes([&](int axis) { return volume.read(gates, axis, 0, 1); });
    const Staged<Real> image = volume.stage(x), error = volume.stage(grad);
    const Real *values = image.load(), *errors = error.load();
    const auto factors = planes.get();
    gate(volume, errors, factors, product, grad_x);
    for_axes([&](auto axis) {
      if (volume.depth(gates, axis) == 0) return;
      const Buffer<Real> sums = volume.template fold<axis()>([=](const Cells<Real>& cells) {
        const auto other = [&](int i) { return cells.of(factors[i % 3], i % 3); };
        const Vec<Real> others = product ? other(axis + 1) * other(axis + 2) : splat<Real>(1. / 3);
        return cells.of(errors) * cells.of(values) * others;
      });
      volume.write(grad_gates, axis, 0, sums.get());
    });
  });
}

}  // namespace usvs::USVS_ISA

// A job is one vector's worth of channels of one image, staged as a plane of vectors with a zero
// border, whatever the tensor's layout. Both filters run while that plane is in cache. A filter is
// a list of offsets in the plane; its transpose, for the input's gradient, is the list negated.
#include "depthwise/depthwise_cross.h"

#include <algorithm>

#include "common/copy.h"
#include "common/parallel.h"

namespace usvs::USVS_ISA {
namespace {

using namespace cross_filters;

template <class Real>
class Planes {
 public:
  using V = Vec<Real>;
  static constexpr int lanes = kLanesOf<Real>;

  Planes(const Tensor& like, int count)
      : height_(like.h),
        width_(like.w),
        pitch_(round_up(like.w, kSpan) + kBorder),
        size_((like.h + 2 * kBorder + 1) * pitch_),
        memory_(count * size_) {
    std::fill_n(memory_.get(), count * size_, V{});
    for (int i = 0; i < kSide * kSide; ++i) {
      offsets_[kSquare + i] = (i / kSide - kSide / 2) * pitch_ + i % kSide - kSide / 2;
    }
    for (int i = 0; i < kArm; ++i) {
      offsets_[kCross + i] = i - kBorder;
      offsets_[kCross + kArm + i] = (i - kBorder) * pitch_;
    }
  }

  V* plane(int i) const { return &memory_[i * size_ + kBorder * pitch_ + kBorder]; }

  Tensor view(const Tensor& like, V* plane) const {
    return scratch_like(like, reinterpret_cast<Real*>(plane), 1, pitch_ * lanes, lanes);
  }

  // to = bias + the filter in columns [first, last) of `filters`, applied to `from`.
  void correlate(V* to, const V* from, const V* filters, int first, int last, V bias,
                 int sign = 1) const {
    for (int64_t y = 0; y < height_; ++y, to += pitch_, from += pitch_) {
      for (int64_t x = 0; x < width_; x += kSpan) {
        V sums[kSpan];
        for (V& sum : sums) sum = bias;
        for (int tap = first; tap < last; ++tap) {
          const V *cells = from + x + sign * offsets_[tap], weight = filters[tap];
          USVS_UNROLL
          for (int i = 0; i < kSpan; ++i) sums[i] += weight * cells[i];
        }
        USVS_UNROLL
        for (int i = 0; i < kSpan; ++i) to[x + i] = sums[i];
      }
      std::fill(to + width_, to + pitch_ - kBorder, V{});
    }
  }

  // The gradients of the taps from `first` on, and of the bias in the column after them.
  template <int Taps, int Together>
  void tap_gradients(V* result, const V* grad, const V* from, int first) const {
    static_assert(Taps % Together == 0);
    std::fill_n(result + first, Taps + 1, V{});
    for (int64_t y = 0; y < height_; ++y, grad += pitch_, from += pitch_) {
      for (int tap = first; tap < first + Taps; tap += Together) {
        V sums[Together] = {};
        const V* cells[Together];
        for (int i = 0; i < Together; ++i) cells[i] = from + offsets_[tap + i];
        for (int64_t x = 0; x < width_; ++x) {
          USVS_UNROLL
          for (int i = 0; i < Together; ++i) sums[i] += grad[x] * cells[i][x];
        }
        for (int i = 0; i < Together; ++i) result[tap + i] += sums[i];
      }
      V total{};
      for (int64_t x = 0; x < width_; ++x) total += grad[x];
      result[first + Taps] += total;
    }
  }

 private:
  static constexpr int kBorder = kArm / 2, kSpan = 8;
  const int64_t height_, width_, pitch_, size_;
  const Buffer<V> memory_;
  int64_t offsets_[kCount] = {};
};

// A (1, C, kCount) piece of a tensor, in an array of vectors.
template <class Real>
Tensor listed(const Tensor& like, Vec<Real>* vectors) {
  return scratch_like(like, reinterpret_cast<Real*>(vectors), 1, kLanesOf<Real>, 0);
}

// Calls body(planes, weights, part) for each job, with x in plane 0 and its 5x5 in plane 1.
template <class Real, class F>
void for_jobs(const Context& context, const Tensor& x, const Tensor& filters, int plane_count,
              F body) {
  constexpr int lanes = kLanesOf<Real>;
  const int64_t groups = ceil_div(x.c, lanes);
  parallel_for(context, x.n * groups, 8 * lanes * x.pixels(), [&](int64_t begin, int64_t end) {
    const Planes<Real> planes(x, plane_count);
    Vec<Real> weights[kCount] = {};
    for (int64_t item = begin; item < end; ++item) {
      const int64_t first = item % groups * lanes, count = lesser<int64_t>(lanes, x.c - first);
      const auto part = [&](const Tensor& t) { return t.channels(item / groups, first, count); };
      const Tensor own = filters.channels(0, first, count);
      copy(listed<Real>(own, weights), own);
      copy(planes.view(part(x), planes.plane(0)), part(x));
      planes.correlate(planes.plane(1), planes.plane(0), weights, kSquare, kSquareBias,
                       weights[kSquareBias]);
      body(planes, weights, part);
    }
  });
}

template <class Real>
void forward(const Context& context, const Tensor& x, const Tensor& filters, const Tensor& out) {
  for_jobs<Real>(context, x, filters, 2, [&](const Planes<Real>& p, Vec<Real>* weights, auto part) {
    p.correlate(p.plane(0), p.plane(1), weights, kCross, kCrossBias, weights[kCrossBias]);
    copy(part(out), p.view(part(out), p.plane(0)));
  });
}

template <class Real>
void backward(const Context& context, const Tensor& grad, const Tensor& x, const Tensor& filters,
              const Tensor& grad_x, const Tensor& grad_filters) {
  for_jobs<Real>(context, x, filters, 3, [&](const Planes<Real>& p, Vec<Real>* weights, auto part) {
    Vec<Real> result[kCount];
    copy(p.view(part(grad), p.plane(2)), part(grad));
    p.template tap_gradients<2 * kArm, 7>(result, p.plane(2), p.plane(1), kCross);
    p.correlate(p.plane(1), p.plane(2), weights, kCross, kCrossBias, Vec<Real>{}, -1);
    p.template tap_gradients<kSide * kSide, kSide>(result, p.plane(1), p.plane(0), kSquare);
    p.correlate(p.plane(0), p.plane(1), weights, kSquare, kSquareBias, Vec<Real>{}, -1);
    copy(part(grad_x), p.view(part(grad_x), p.plane(0)));
    copy(part(grad_filters), listed<Real>(part(grad_filters), result));
  });
}

}  // namespace

void depthwise_cross(const Context& context, const Tensor& x, const Tensor& filters,
                     const Tensor& out) {
  with_real(x.dtype, [&](auto real) { forward<decltype(real)>(context, x, filters, out); });
}

void depthwise_cross_backward(const Context& context, const Tensor& grad, const Tensor& x,
                              const Tensor& filters, const Tensor& grad_x,
                              const Tensor& grad_filters) {
  with_real(x.dtype, [&](auto real) {
    backward<decltype(real)>(context, grad, x, filters, grad_x, grad_filters);
  });
}

}  // namespace usvs::USVS_ISA

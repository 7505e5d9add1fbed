// All three kernels walk lines of the output. In NCHW a line is a piece of one plane, and the
// shuffle only picks which plane. In channels-last it is the channels of a few pixels, and the
// shuffle interleaves each pixel's while the line is in cache.
#include "shuffle_attention/shuffle_attention.h"

#include "common/copy.h"
#include "common/parallel.h"
#include "common/sigmoid.h"

namespace usvs::USVS_ISA {
namespace {

// Writes the transpose of a rows x columns matrix.
template <class Real>
USVS_INLINE void transpose_line(Real* __restrict to, const Real* __restrict from, int64_t rows,
                                int64_t columns) {
  for (int64_t j = 0; j < columns; ++j) {
    for (int64_t i = 0; i < rows; ++i) to[j * rows + i] = from[i * columns + j];
  }
}

// With GCSA's four groups known at compile time, the loops become vector shuffles.
template <class Real>
void shuffle_line(Real* __restrict to, const Real* __restrict from, int64_t count, int64_t groups,
                  int64_t size) {
  for (int64_t at = 0; at < count; at += groups * size) {
    groups == 4 ? transpose_line(to + at, from + at, 4, size)
    : size == 4 ? transpose_line(to + at, from + at, groups, 4)
                : transpose_line(to + at, from + at, groups, size);
  }
}

// One line's place, in shuffled tensors and in plain ones, with scratch for it.
template <class Real>
struct Walker {
  int64_t groups, length;
  bool by_pixel, flat;
  Real* scratch;
  int64_t n, c, y, x;

  Line line(const Tensor& t, int64_t channel) const {
    const int64_t stride = by_pixel ? t.sc : flat ? t.pixel_stride() : t.sw;
    return Line(t, t.offset(n, channel, y, x), length, stride);
  }
  Line plain(const Tensor& t) const { return line(t, shuffle_source(c, t.c, groups)); }
  Real* spare(int i) const { return scratch + i * length; }
  bool interleaves() const { return by_pixel && groups > 1; }

  // A shuffled tensor's values, in the plain order.
  const Real* read_shuffled(const Tensor& t) const {
    const Real* values = line(t, c).read(spare(0));
    if (!interleaves()) return values;
    shuffle_line(spare(1), values, length, t.c / groups, groups);
    return spare(1);
  }

  Real* place_shuffled(const Tensor& t) const {
    return interleaves() ? spare(1) : line(t, c).place(spare(0));
  }

  void write_shuffled(const Tensor& t, const Real* values) const {
    Real* result = line(t, c).place(spare(0));
    if (interleaves()) shuffle_line(result, values, length, groups, t.c / groups);
    line(t, c).write(result);
  }
};

template <class Real, class F>
void walk(const Context& context, const Tensor& out, int64_t groups,
          std::initializer_list<const Tensor*> inputs, F visit) {
  constexpr int64_t kLine = 1024;  // values, which a line of pixels is made up to
  const bool by_pixel = out.channels_last();
  bool flat = true, packed = by_pixel;
  for (const Tensor* t : inputs) flat &= t->flat(), packed &= t->sw == t->c * t->sc;
  const int64_t span = packed ? greater<int64_t>(1, kLine / out.c) : 1;
  const int64_t length = by_pixel ? span * out.c : flat ? out.pixels() : out.w;
  const int64_t inner = by_pixel ? ceil_div(out.w, span) : out.c;
  const int64_t rows = by_pixel || !flat ? out.h : 1;
  parallel_for(context, out.n * rows * inner, length, [&](int64_t begin, int64_t end) {
    const Buffer<Real> scratch(4 * length);
    Walker<Real> at{groups, length, by_pixel, flat, scratch.get(), 0, 0, 0, 0};
    for (int64_t item = begin; item < end; ++item) {
      (by_pixel ? at.x : at.c) = item % inner * span;
      at.y = item / inner % rows;
      at.n = item / inner / rows;
      if (by_pixel) at.length = lesser(span, out.w - at.x) * out.c;
      visit(at);
    }
  });
}

}  // namespace

void channel_shuffle(const Context& context, const Tensor& x, int64_t groups, const Tensor& out) {
  if (!out.channels_last() || groups == 1) {
    return parallel_for(context, x.n * x.c, x.pixels(), [&](int64_t begin, int64_t end) {
      for (int64_t item = begin; item < end; ++item) {
        const int64_t n = item / x.c, c = item % x.c;
        copy(out.channels(n, c, 1), x.channels(n, shuffle_source(c, x.c, groups), 1));
      }
    });
  }
  with_real(x.dtype, [&](auto real) {
    walk<decltype(real)>(context, out, groups, {&x}, [&](const auto& at) {
      at.write_shuffled(out, at.plain(x).read(at.spare(1)));
    });
  });
}

void shuffle_gate(const Context& context, const Tensor& x, const Tensor& logits, int64_t groups,
                  const Tensor& out) {
  with_real(x.dtype, [&](auto real) {
    using Real = decltype(real);
    walk<Real>(context, out, groups, {&x, &logits}, [&](const Walker<Real>& at) {
      const Real *values = at.plain(x).read(at.spare(2)), *z = at.plain(logits).read(at.spare(3));
      Real* result = at.place_shuffled(out);
      for_vectors<Real>(at.length, [=](int64_t i, int64_t left) USVS_LAMBDA_INLINE {
        store_some(result + i, load_some(values + i, left) * sigmoid(load_some(z + i, left)), left);
      });
      at.write_shuffled(out, result);
    });
  });
}

void shuffle_gate_backward(const Context& context, const Tensor& grad, const Tensor& x,
                           const Tensor& logits, int64_t groups, const Tensor& grad_x,
                           const Tensor& grad_logits) {
  with_real(x.dtype, [&](auto real) {
    using Real = decltype(real);
    walk<Real>(context, grad_x, groups, {&grad, &x, &logits}, [&](const Walker<Real>& at) {
      const Real* g = at.read_shuffled(grad);
      const Real *values = at.plain(x).read(at.spare(2)), *z = at.plain(logits).read(at.spare(3));
      const Line to_x = at.plain(grad_x), to_logits = at.plain(grad_logits);
      Real *dx = to_x.place(at.spare(2)), *dz = to_logits.place(at.spare(3));
      for_vectors<Real>(at.length, [=](int64_t i, int64_t left) USVS_LAMBDA_INLINE {
        const Vec<Real> gate = sigmoid(load_some(z + i, left));
        const Vec<Real> passed = load_some(g + i, left) * gate;
        store_some(dz + i, passed * load_some(values + i, left) * (1 - gate), left);
        store_some(dx + i, passed, left);
      });
      to_x.write(dx);
      to_logits.write(dz);
    });
  });
}

}  // namespace usvs::USVS_ISA

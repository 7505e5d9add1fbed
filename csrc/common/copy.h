// Moving values between a user's tensor, of any float type and strides, and a kernel's scratch.
// Kernels compute in float, or in double for float64, and never see the other types.
#pragma once

#include "common/simd.h"

namespace usvs::USVS_ISA {

template <class Real>
constexpr DType kDType = std::is_same_v<Real, double> ? DType::f64 : DType::f32;

// Calls body(Real{}) with the type in which tensors of this dtype are computed.
template <class F>
void with_real(DType dtype, F body) {
  dtype == DType::f64 ? body(double{}) : body(float{});
}

// Copies one image, converting and transposing as needed. The types are equal, or one is float32.
void copy(const Tensor& to, const Tensor& from);

// Scratch in the shape of one image of `like`, with the given strides.
template <class Real>
Tensor scratch_like(const Tensor& like, Real* data, int64_t sc, int64_t sh, int64_t sw) {
  return {reinterpret_cast<char*>(data), kDType<Real>, 1, like.c, like.h, like.w, 0, sc, sh, sw};
}

// `count` evenly spaced values of a tensor.
struct Line {
  char* data;
  DType dtype;
  int64_t count, stride;

  Line(const Tensor& tensor, int64_t offset, int64_t count, int64_t stride)
      : data(tensor.data + offset * size_of(tensor.dtype)),
        dtype(tensor.dtype),
        count(count),
        stride(stride) {}

  Tensor tensor() const { return {data, dtype, 1, 1, 1, count, 0, 0, 0, stride}; }

  // The values side by side: in place where they already are so, or else copied to `spare`.
  template <class Real>
  const Real* read(Real* spare) const {
    Real* values = place(spare);
    if (values == spare) copy(scratch_like(tensor(), spare, 0, 0, 1), tensor());
    return values;
  }

  // Where to compute values that will be passed to write().
  template <class Real>
  Real* place(Real* spare) const {
    return dtype == kDType<Real> && stride == 1 ? reinterpret_cast<Real*>(data) : spare;
  }

  template <class Real>
  void write(Real* values) const {
    if (reinterpret_cast<char*>(values) == data) return;
    copy(tensor(), scratch_like(tensor(), values, 0, 0, 1));
  }
};

// One vector's worth of channels from `first` on, at one pixel, with zeros past the last channel.
template <class Real>
Vec<Real> load_channels(const Tensor& t, int64_t n, int64_t first, int64_t y = 0, int64_t x = 0) {
  Real spare[kLanesOf<Real>];
  const int64_t count = lesser<int64_t>(kLanesOf<Real>, t.c - first);
  return load_some(Line(t, t.offset(n, first, y, x), count, t.sc).read(spare), count);
}

}  // namespace usvs::USVS_ISA

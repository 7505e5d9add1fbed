// A copy is cut into matrices. Where both sides are contiguous along the same axis it moves
// vectors, where they are so along different axes it transposes squares, and else single values.
#include "common/copy.h"

namespace usvs::USVS_ISA {
namespace {

struct Axis {
  int64_t size, to, from;  // a length and its two strides
};

template <class To, class From>
void copy_values(To* to, const From* from, Axis outer, Axis inner) {
  for (int64_t i = 0; i < outer.size; ++i) {
    for (int64_t j = 0; j < inner.size; ++j) {
      to[i * outer.to + j * inner.to] = from[i * outer.from + j * inner.from];
    }
  }
}

// `to` is contiguous along `inner` if along either.
template <class To, class From>
void copy_matrix(To* to, const From* from, Axis outer, Axis inner) {
  using V = decltype(load(from));
  constexpr int lanes = sizeof(V) / sizeof(V{}[0]);
  if (inner.to != 1 || inner.size < lanes) return copy_values(to, from, outer, inner);
  // A ragged end is covered by a last vector that overlaps the one before it.
  if (inner.from == 1) {
    for (int64_t i = 0; i < outer.size; ++i) {
      for (int64_t next = 0; next < inner.size; next += lanes) {
        const int64_t j = lesser(next, inner.size - lanes);
        store(to + i * outer.to + j, load(from + i * outer.from + j));
      }
    }
  } else if (outer.from == 1 && outer.size >= lanes) {
    const auto square = [&](int64_t i, int64_t j) {
      i = lesser(i, outer.size - lanes), j = lesser(j, inner.size - lanes);
      V rows[lanes];
      USVS_UNROLL
      for (int k = 0; k < lanes; ++k) rows[k] = load(from + i + (j + k) * inner.from);
      transpose(rows);
      USVS_UNROLL
      for (int k = 0; k < lanes; ++k) store(to + (i + k) * outer.to + j, rows[k]);
    };
    // The short axis goes innermost, so that each cache line is used up while it is near.
    const bool tall = outer.size > inner.size;
    for (int64_t a = 0; a < (tall ? outer : inner).size; a += lanes) {
      for (int64_t b = 0; b < (tall ? inner : outer).size; b += lanes) {
        square(tall ? a : b, tall ? b : a);
      }
    }
  } else {
    copy_values(to, from, outer, inner);
  }
}

template <class To, class From>
void copy_as(const Tensor& to, const Tensor& from) {
  Axis channels{to.c, to.sc, from.sc}, rows{to.h, to.sh, from.sh}, columns{to.w, to.sw, from.sw};
  if (to.flat() && from.flat()) {
    columns = {to.pixels(), to.pixel_stride(), from.pixel_stride()};
    rows.size = 1;
  }
  const bool by_channel = to.channels_last() || columns.size == 1;
  for (int64_t y = 0; y < rows.size; ++y) {
    copy_matrix(to.at<To>(0, 0, y), from.at<From>(0, 0, y), by_channel ? columns : channels,
                by_channel ? channels : columns);
  }
}

template <class Narrow>
void copy_narrow(const Tensor& to, const Tensor& from) {
  if (to.dtype == from.dtype) return copy_as<Narrow, Narrow>(to, from);
  to.dtype == DType::f32 ? copy_as<float, Narrow>(to, from) : copy_as<Narrow, float>(to, from);
}

}  // namespace

void copy(const Tensor& to, const Tensor& from) {
  switch (to.dtype == DType::f32 ? from.dtype : to.dtype) {
    case DType::f64:
      return copy_as<double, double>(to, from);
    case DType::f16:
      return copy_narrow<Half>(to, from);
    case DType::bf16:
      return copy_narrow<BFloat16>(to, from);
    default:
      return copy_as<float, float>(to, from);
  }
}

}  // namespace usvs::USVS_ISA

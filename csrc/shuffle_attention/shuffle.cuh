// The shuffle and the gates. A warp takes a piece of one line of the result, which is a pixel's
// channels in channels-last and a row otherwise, so that its writes are side by side.
#pragma once

#include "common/cuda.cuh"
#include "shuffle_attention/shuffle_attention.h"

namespace usvs::cuda::shuffling {

struct Cell {
  int64_t n, c, y, x;

  template <class T>
  USVS_DEVICE T& in(const Tensor& t) const {
    return *t.at<T>(n, c, y, x);
  }

  // Where this cell of a shuffled tensor comes from.
  USVS_DEVICE Cell source(int channels, int groups) const {
    return {n, groups == 1 ? c : shuffle_source<int>(c, channels, groups), y, x};
  }
};

constexpr int kPiece = 16 * kWarp;

USVS_HD int64_t line_length(const Tensor& t) { return t.channels_last() ? t.c : t.w; }

inline int64_t thread_count(const Tensor& t) {
  return t.numel() / line_length(t) * ceil_div(line_length(t), kPiece) * kWarp;
}

template <class F>
USVS_DEVICE void for_own_cells(const Tensor& t, F visit) {
  const bool by_pixel = t.channels_last();
  int64_t rest = item_index() / kWarp;
  const int64_t begin = take(rest, ceil_div(line_length(t), kPiece)) * kPiece;
  const int64_t end = lesser(begin + kPiece, line_length(t));
  const int64_t inner = take(rest, by_pixel ? t.w : t.h), outer = take(rest, by_pixel ? t.h : t.c);
  if (rest >= t.n) return;
  for (int64_t i = begin + lane(); i < end; i += kWarp) {
    visit(by_pixel ? Cell{rest, i, outer, inner} : Cell{rest, outer, inner, i});
  }
}

template <class T>
__global__ void shuffle(Tensor x, int groups, Tensor out) {
  for_own_cells(out, [&](Cell to) { to.in<T>(out) = to.source(x.c, groups).in<T>(x); });
}

template <class T>
__global__ void gate(Tensor x, Tensor logits, int groups, Tensor out) {
  using Real = RealOf<T>;
  for_own_cells(out, [&](Cell to) {
    const Cell from = to.source(x.c, groups);
    to.in<T>(out) = T(Real(from.in<T>(x)) * sigmoid(Real(from.in<T>(logits))));
  });
}

template <class T>
__global__ void gate_backward(Tensor grad, Tensor x, Tensor logits, int groups, Tensor grad_x,
                              Tensor grad_logits) {
  using Real = RealOf<T>;
  for_own_cells(grad_x, [&](Cell cell) {
    const Cell shuffled = groups == 1 ? cell : cell.source(x.c, x.c / groups);
    const Real open = sigmoid(Real(cell.in<T>(logits))), passed = Real(shuffled.in<T>(grad)) * open;
    cell.in<T>(grad_logits) = T(passed * Real(cell.in<T>(x)) * (1 - open));
    cell.in<T>(grad_x) = T(passed);
  });
}

}  // namespace usvs::cuda::shuffling

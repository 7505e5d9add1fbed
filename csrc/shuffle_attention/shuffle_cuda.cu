// Launches the kernels of shuffle.cuh.
#include "shuffle_attention/shuffle.cuh"

namespace usvs::cuda {
namespace {

using namespace shuffling;

// Makes each plane one long row, if all the tensors allow it.
template <class... Tensors>
void join_rows(Tensors&... t) {
  if (!(t.flat() && ...)) return;
  ((t = {t.data, t.dtype, t.n, t.c, 1, t.pixels(), t.sn, t.sc, 0, t.pixel_stride()}), ...);
}

}  // namespace

void channel_shuffle(const Context& context, const Tensor& x, int64_t groups, const Tensor& out) {
  Tensor from = x, to = out;
  join_rows(from, to);
  with_type(x.dtype, [&](auto type) {
    Device(context).for_items(shuffle<decltype(type)>, thread_count(to), from, int(groups), to);
  });
}

void shuffle_gate(const Context& context, const Tensor& x, const Tensor& logits, int64_t groups,
                  const Tensor& out) {
  Tensor from = x, z = logits, to = out;
  join_rows(from, z, to);
  with_type(x.dtype, [&](auto type) {
    Device(context).for_items(gate<decltype(type)>, thread_count(to), from, z, int(groups), to);
  });
}

void shuffle_gate_backward(const Context& context, const Tensor& grad, const Tensor& x,
                           const Tensor& logits, int64_t groups, const Tensor& grad_x,
                           const Tensor& grad_logits) {
  Tensor g = grad, from = x, z = logits, dx = grad_x, dz = grad_logits;
  join_rows(g, from, z, dx, dz);
  with_type(x.dtype, [&](auto type) {
    Device(context).for_items(gate_backward<decltype(type)>, thread_count(dx), g, from, z,
                              int(groups), dx, dz);
  });
}

}  // namespace usvs::cuda

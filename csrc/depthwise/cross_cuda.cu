// Launches the kernels of cross.cuh.
#include "depthwise/cross.cuh"

namespace usvs::cuda {

void depthwise_cross(const Context& context, const Tensor& x, const Tensor& filters,
                     const Tensor& out) {
  with_type(x.dtype, [&](auto type) {
    using T = decltype(type);
    const int64_t tiles = x.n * x.c * cross::tiles_in_plane<T>(x);
    Device(context).launch(cross::forward<T>, tiles, kThreads, x, filters, out);
  });
}

void depthwise_cross_backward(const Context& context, const Tensor& grad, const Tensor& x,
                              const Tensor& filters, const Tensor& grad_x,
                              const Tensor& grad_filters) {
  with_type(x.dtype, [&](auto type) {
    Device(context).launch(cross::backward<decltype(type)>, x.n * x.c, cross::kBackwardThreads,
                           grad, x, filters, grad_x, grad_filters);
  });
}

}  // namespace usvs::cuda

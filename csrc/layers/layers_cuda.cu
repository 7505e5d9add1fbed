// Launches the kernels of dense.cuh and pixelwise.cuh.
#include "layers/dense.cuh"
#include "layers/pixelwise.cuh"

namespace usvs::cuda {
namespace {

// These kernels number their pixels and packs in 32 bits.
void require_small(int64_t count) {
  if (count > INT32_MAX) throw std::length_error("usvs-ext: too large for a fused layer");
}

template <class... Tensors>
int64_t packs_of(const Tensor& out, const Tensors&... inputs) {
  const auto suits = [](const Tensor& t) { return t.dtype == DType::f16 && is_packed(t); };
  if (!(suits(out) && ... && suits(inputs))) {
    throw std::invalid_argument("usvs-ext: this layer takes channels-last float16, in eights");
  }
  require_small(out.numel() / pixelwise::Halves::size);
  return out.numel() / pixelwise::Halves::size;
}

}  // namespace

void dense_layer(const Context& context, const Tensor& x, const Tensor& weight, const Tensor& bias,
                 const LayerSettings& settings, const LayerOperands& operands, const Tensor& out) {
  using namespace dense;
  constexpr int kBusyWarps = 8;       // on each multiprocessor
  constexpr int kShallowBytes = 128;  // a depth that one warp fetches at once
  const Device device(context);
  Job job{x, weight, bias, {operands[0], operands[1]}, operands[2], out, settings, 1};
  require_small(job.tiles() * kPixels);
  const bool few = job.tiles() < kBusyWarps * device.multiprocessors();
  if (few && job.depth() * size_of(x.dtype) > kShallowBytes) job.team = kWarps;
  with_tensor_core_type(x.dtype, [&](auto type) {
    using T = decltype(type);
    const auto kernel = is_packed(x) && is_packed(weight) ? convolve<T, true> : convolve<T, false>;
    require_tensor_cores<T>(kernel);
    device.launch(kernel, ceil_div(job.tiles() * job.team, kWarps), kBlock, job);
  });
}

void depthwise_layer(const Context& context, const Tensor& x, const Tensor& weight,
                     const Tensor& bias, const LayerSettings& settings, const Tensor& out) {
  const int64_t packs = packs_of(out, x, weight, bias);
  Device(context).for_items(pixelwise::depthwise, packs, x, weight, bias, settings, out);
}

void upsample(const Context& context, const Tensor& x, const Tensor& out) {
  Device(context).for_items(pixelwise::bilinear, packs_of(out, x), x, out);
}

}  // namespace usvs::cuda

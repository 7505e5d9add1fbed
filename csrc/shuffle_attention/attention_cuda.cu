// Launches the kernels of attention.cuh. Filters are packed anew on each call, so that no copy of
// them can go stale.
#include "shuffle_attention/attention.cuh"

namespace usvs::cuda {
namespace {

using namespace attention;

template <class T>
void run(const Device& device, Layer layer) {
  cudaFuncAttributes built;
  check(cudaFuncGetAttributes(&built, convolve<T>));
  if (built.ptxVersion < kLeastArchitecture<T>) check(cudaErrorNoKernelImageForDevice);

  layer.chunks = ceil_div(layer.in.c, kDepth<T>);
  const int64_t wanted = 2 * device.multiprocessors() / layer.tiles();
  layer.splits = greater<int64_t>(1, lesser<int64_t>(wanted, layer.chunks));
  const int64_t packed_values = layer.packed_rows() * kDepth<T>;
  T* packed = device.scratch<T>(packed_values);
  float* parts =
      layer.splits > 1 ? device.scratch<float>(layer.splits * layer.out.numel()) : nullptr;
  device.for_items(pack_filters<T>, packed_values, layer, packed);
  device.launch(convolve<T>, layer.tiles() * layer.splits, kBlock, layer, packed, parts);
  if (parts) device.for_items(add_parts<T>, layer.out.numel(), layer, parts);
}

}  // namespace

void shuffle_spatial_attention(const Context& context, const Tensor& x, const Tensor& weight1,
                               const Tensor& bias1, const Tensor& weight2, const Tensor& bias2,
                               int64_t groups, const Tensor& out) {
  const Device device(context);
  with_type(x.dtype, [&](auto type) {
    using T = decltype(type);
    if constexpr (std::is_same_v<T, double>) {
      throw std::invalid_argument("usvs-ext: the fused attention does not take float64");
    } else {
      const int64_t c = weight1.n, size = x.pixels() * c;
      char* memory = reinterpret_cast<char*>(device.scratch<T>(x.n * size));
      const Tensor hidden{memory, x.dtype, x.n, c, x.h, x.w, size, 1, x.w * c, c};
      run<T>(device, {x, weight1, bias1, Tensor{}, hidden, int(groups), 1, 0, 0});
      run<T>(device, {hidden, weight2, bias2, x, out, 1, int(groups), 0, 0});
    }
  });
}

}  // namespace usvs::cuda

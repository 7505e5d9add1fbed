// Launches the kernels of attention.cuh, alone and as part of the whole of GCSA.
#include <cmath>

#include "layers/layers.h"
#include "shuffle_attention/attention.cuh"

namespace usvs::cuda {

signature::dense_layer dense_layer;

namespace {

using namespace attention;

// A convolution's weight and bias, then its BatchNorm's mean, variance, weight and bias.
Layer layer_of(const Tensor* tensors, double epsilon) {
  Layer layer{};
  layer.weight = tensors[0], layer.bias = tensors[1];
  layer.mean = tensors[2], layer.variance = tensors[3];
  layer.scale = tensors[4], layer.shift = tensors[5];
  layer.epsilon = epsilon;
  layer.in_groups = layer.gated_groups = 1;
  return layer;
}

void run(const Device& device, Layer layer) {
  with_tensor_core_type(layer.in.dtype, [&](auto type) {
    using T = decltype(type);
    const bool packed = is_packed(layer.in) && is_packed(layer.weight) && layer.in_groups == 1;
    const auto kernel = packed ? convolve<T, true> : convolve<T, false>;
    require_tensor_cores<T>(kernel);

    layer.chunks = ceil_div(layer.in.c, kChunk<T>);
    const int64_t room = kBlocksAtOnce * device.multiprocessors();
    const int64_t chunks_each = ceil_div(layer.chunks, greater<int64_t>(room / layer.tiles(), 1));
    layer.splits = ceil_div(layer.chunks, chunks_each);
    const int64_t sums = layer.tiles() * Cell::kPerBlock;
    float* parts = layer.splits > 1 ? device.scratch<float>(layer.splits * sums) : nullptr;
    device.launch(kernel, layer.tiles() * layer.splits, kBlock, layer, parts);
    if (parts) device.for_items(add_parts<T>, sums, layer, parts);
  });
}

void attend(const Device& device, const Tensor& x, int groups, Layer first, Layer second,
            const Tensor& out) {
  first.in = second.gated = x;
  first.in_groups = second.gated_groups = groups;
  first.out = second.in = device.scratch_map(x, first.weight.n);
  second.out = out;
  run(device, first);
  run(device, second);
}

}  // namespace

void shuffle_spatial_attention(const Context& context, const Tensor& x, const Tensor& weight1,
                               const Tensor& bias1, const Tensor& weight2, const Tensor& bias2,
                               int64_t groups, const Tensor& out) {
  const Tensor first[kTensorsOfConvolution] = {weight1, bias1};
  const Tensor second[kTensorsOfConvolution] = {weight2, bias2};
  attend(Device(context), x, groups, layer_of(first, 0), layer_of(second, 0), out);
}

void gcsa(const Context& context, const Tensor& x, const GcsaLayers& layers, int64_t groups,
          double epsilon, const Tensor& out) {
  const Device device(context);
  const LayerSettings relu{1, 1, 0, INFINITY, false, 1};
  const LayerSettings gate{1, 1, -INFINITY, INFINITY, true, int(groups)};
  const Tensor hidden = device.scratch_map(x, layers[0].n), shuffled = device.scratch_map(x, x.c);
  dense_layer(context, x, layers[0], layers[1], relu, {}, hidden);
  dense_layer(context, hidden, layers[2], layers[3], gate, {x}, shuffled);
  const Tensor* spatial = &layers[4];
  attend(device, shuffled, 1, layer_of(spatial, epsilon),
         layer_of(spatial + kTensorsOfConvolution, epsilon), out);
}

}  // namespace usvs::cuda

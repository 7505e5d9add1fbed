// MECS as pooling, the gate and filters of gate.cuh, the cross, and a 1x1 times the gated input.
#include <cmath>

#include "layers/layers.h"
#include "mecs/gate.cuh"
#include "median_pool/median_pool.h"

namespace usvs::cuda {

signature::median_pool median_pool;
signature::depthwise_cross depthwise_cross;
signature::dense_layer dense_layer;

void mecs(const Context& context, const Tensor& x, const MecsLayers& layers, const Tensor& out) {
  using namespace mecs_gate;
  const auto convolution = [&layers](int i) {
    return Convolution{layers[2 * i], layers[2 * i + 1]};
  };
  Job job{{}, convolution(0), convolution(1), convolution(2)};
  for (int i = 0; i < kStrips; ++i) job.strips[i] = convolution(3 + i);
  const Convolution project = convolution(3 + kStrips);
  if (job.squeeze.weight.n > kMostMecsHidden) {
    throw std::length_error("usvs-ext: too wide for the fused MECS");
  }

  // One table has a row for each plane: its filters, its statistics and its gate.
  const Device device(context);
  constexpr int kRow = kCount + kStatistics + 1;
  char* memory = device.scratch<char>(x.n * x.c * kRow * size_of(x.dtype));
  const Tensor table{memory, x.dtype, x.n, x.c, kRow, 1, x.c * kRow, kRow, 1, 1};
  const auto columns = [&table](int first, int count) { return table.window(first, 0, count, 1); };
  job.filters = columns(0, kCount);
  job.pooled = columns(kCount, kStatistics);
  job.gate = columns(kRow - 1, 1);

  median_pool(context, x, columns(kCount, 1), columns(kCount + 1, 1), columns(kCount + 2, 1));
  with_tensor_core_type(x.dtype, [&](auto type) {
    device.launch(make_filters<decltype(type)>, x.n * ceil_div(x.c, kWarps), kBlock, job);
  });
  const Tensor spread = device.scratch_map(x, x.c);
  depthwise_cross(context, x, job.filters, spread);

  Tensor gate_of_pixel = job.gate;
  gate_of_pixel.sh = gate_of_pixel.sw = 0;
  const LayerSettings linear{1, 1, -INFINITY, INFINITY, false, 1};
  dense_layer(context, spread, project.weight, project.bias, linear, {x, gate_of_pixel}, out);
}

}  // namespace usvs::cuda

// Triplet attention in inference, as one call: at batch 1, calling torch for each of its small
// layers would take as long as the two passes over x.
#include "axis_attention/axis_attention.h"
#include "common/copy.h"
#include "common/parallel.h"
#include "common/sigmoid.h"
#include "conv7x7/conv7x7.h"

namespace usvs::USVS_ISA {

signature::axis_pool axis_pool;
signature::axis_gate axis_gate;
signature::thin_conv thin_conv;

void triplet_attention(const Context& context, const Tensor& x, const TripletLayers& layers,
                       double epsilon, const Tensor& out) {
  const int64_t heights[] = {x.h, x.c, x.c}, widths[] = {x.w, x.w, x.h};
  const Buffer<float> memory(3 * x.n * (x.pixels() + x.c * (x.w + x.h)));
  float* next = memory.get();
  const auto side = [&](int axis, int64_t depth) {
    const int64_t h = heights[axis], w = widths[axis];
    char* data = reinterpret_cast<char*>(std::exchange(next, next + x.n * depth * h * w));
    return Tensor{data, DType::f32, x.n, depth, h, w, depth * h * w, h * w, w, 1};
  };
  const Sides pooled{side(0, 2), side(1, 2), side(2, 2)}, gates{side(0, 1), side(1, 1), side(2, 1)};
  axis_pool(context, x, pooled);
  for (int axis = 0; axis < 3; ++axis) {
    thin_conv(context, pooled[axis], layers[5 * axis], {}, gates[axis]);
    const auto norm = [&](int i) { return *layers[5 * axis + i].at<float>(); };
    const float mean = norm(1), gain = norm(3) / std::sqrt(norm(2) + epsilon), bias = norm(4);
    parallel_for(context, gates[axis].numel(), 1, [&](int64_t begin, int64_t end) USVS_FLATTEN {
      float* values = gates[axis].at<float>() + begin;
      for_vectors<float>(end - begin, [=](int64_t at, int64_t left) {
        store_some(values + at, sigmoid((load_some(values + at, left) - mean) * gain + bias), left);
      });
    });
  }
  axis_gate(context, x, gates, false, out);
}

}  // namespace usvs::USVS_ISA

// Coordinate attention in inference. Between the pooling and the gates the work is so small that
// calling torch for each layer would cost more than all of it, so the layers are done here, on a
// list of positions (the rows, then the columns) whose channels lie side by side.
#include <algorithm>

#include "axis_attention/axis_attention.h"
#include "common/copy.h"
#include "common/parallel.h"
#include "common/sigmoid.h"

namespace usvs::USVS_ISA {

signature::axis_pool axis_pool;
signature::axis_gate axis_gate;

namespace {

template <class Real>
void attend(const Context& context, const Tensor& x, const CoordinateLayers& layers, Real epsilon,
            const Tensor& out) {
  using V = Vec<Real>;
  const auto layer = [&](int i) { return layers[i].at<Real>(); };
  const int64_t channels = x.c, hidden = layers[0].n, positions = x.h + x.w;
  const Buffer<Real> values(x.n * positions * channels);  // the means, and then the gates
  const auto side = [&](int64_t first, int64_t count) {
    char* data = reinterpret_cast<char*>(&values[first * channels]);
    return Tensor{data, x.dtype, x.n, 1, channels, count, positions * channels, 0, 1, channels};
  };
  const Sides sides{Tensor{}, side(x.h, x.w), side(0, x.h)};
  axis_pool(context, x, sides);

  const Buffer<Real> expand(2 * hidden * channels);  // the last two weights, transposed
  for (int64_t row = 0; row < 2 * hidden; ++row) {
    const Real* weight = layer(row < hidden ? 6 : 8) + row % hidden;
    for (int64_t c = 0; c < channels; ++c) expand[row * channels + c] = weight[c * hidden];
  }
  parallel_for(
      context, x.n * positions, hidden * channels, [&](int64_t begin, int64_t end) USVS_FLATTEN {
        const Buffer<Real> features(hidden);
        for (int64_t item = begin; item < end; ++item) {
          Real* own = &values[item * channels];
          for (int64_t k = 0; k < hidden; ++k) {
            V sum{};
            for_vectors<Real>(channels, [&](int64_t c, int64_t left) {
              sum += load_some(own + c, left) * load_some(layer(0) + k * channels + c, left);
            });
            const Real centred = sum_lanes(sum) + layer(1)[k] - layer(2)[k];
            const Real z = centred / std::sqrt(layer(3)[k] + epsilon) * layer(4)[k] + layer(5)[k];
            features[k] = z * std::clamp<Real>(z + 3, 0, 6) / 6;
          }
          const bool is_column = item % positions >= x.h;
          const Real *weight = &expand[is_column * hidden * channels],
                     *bias = layer(is_column ? 9 : 7);
          for_vectors<Real>(channels, [&](int64_t c, int64_t left) {
            V sum = load_some(bias + c, left);
            for (int64_t k = 0; k < hidden; ++k)
              sum += features[k] * load_some(weight + k * channels + c, left);
            store_some(own + c, sigmoid(sum), left);
          });
        }
      });
  axis_gate(context, x, sides, true, out);
}

}  // namespace

void coordinate_attention(const Context& context, const Tensor& x, const CoordinateLayers& layers,
                          double epsilon, const Tensor& out) {
  with_real(x.dtype, [&](auto real) { attend<decltype(real)>(context, x, layers, epsilon, out); });
}

}  // namespace usvs::USVS_ISA

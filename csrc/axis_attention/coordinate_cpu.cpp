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

void coordinate_attention(const Context& context, const Tensor& x, const CoordinateLayers& layers,
                          double epsilon, const Tensor& out) {
  const auto value = [&](int i, int64_t at) { return *layers[i].at<float>(at); };
  const int64_t channels = x.c, hidden = layers[0].n, positions = x.h + x.w;
  const Buffer<float> values(x.n * positions * channels);  // the means, and then the gates
  const auto side = [&](int64_t first, int64_t count) {
    char* data = reinterpret_cast<char*>(&values[first * channels]);
    return Tensor{data, x.dtype, x.n, 1, channels, count, positions * channels, 0, 1, channels};
  };
  const Sides sides{Tensor{}, side(x.h, x.w), side(0, x.h)};
  axis_pool(context, x, sides);

  // With BatchNorm folded in. A matrix has a row for each hidden feature, and the last two have one
  // more for their bias.
  const Buffer<float> squeeze(hidden * channels), shift(hidden),
      expand(2 * (hidden + 1) * channels);
  for (int64_t k = 0; k < hidden; ++k) {
    const float gain = value(4, k) / std::sqrt(value(3, k) + epsilon);
    shift[k] = (value(1, k) - value(2, k)) * gain + value(5, k);
    for (int64_t c = 0; c < channels; ++c)
      squeeze[k * channels + c] = *layers[0].at<float>(k, c) * gain;
  }
  for (int way = 0; way < 2; ++way) {
    const Tensor& weight = layers[6 + 2 * way];
    const Tensor matrix{weight.data, weight.dtype, 1, hidden,   1, channels,
                        0,           weight.sc,    0, weight.sn};
    float* rows = &expand[way * (hidden + 1) * channels];
    copy(scratch_like(matrix, rows, channels, 0, 1), matrix);
    for (int64_t c = 0; c < channels; ++c) rows[hidden * channels + c] = value(7 + 2 * way, c);
  }
  parallel_for(
      context, x.n * positions, hidden * channels, [&](int64_t begin, int64_t end) USVS_FLATTEN {
        const Buffer<float> features(hidden);
        for (int64_t item = begin; item < end; ++item) {
          float* own = &values[item * channels];
          for (int64_t k = 0; k < hidden; ++k) {
            Floats sum{};
            for_vectors<float>(channels, [&](int64_t c, int64_t left) {
              sum += load_some(own + c, left) * load_some(&squeeze[k * channels + c], left);
            });
            const float z = sum_lanes(sum) + shift[k];
            features[k] = z * std::clamp<float>(z + 3, 0, 6) * (1.f / 6);
          }
          const float* rows = &expand[(item % positions >= x.h) * (hidden + 1) * channels];
          for_vectors<float>(channels, [&](int64_t c, int64_t left) {
            Floats sum = load_some(rows + hidden * channels + c, left);
            for (int64_t k = 0; k < hidden; ++k)
              sum += features[k] * load_some(rows + k * channels + c, left);
            store_some(own + c, sigmoid(sum), left);
          });
        }
      });
  axis_gate(context, x, sides, true, out);
}

}  // namespace usvs::USVS_ISA

// Bilinear resizing with antialiasing: the triangle filter widens with the reduction, so that every
// pixel of a large frame counts. Each output row first blends its source rows, which are long and
// contiguous. It then blends along the row, a pixel to a vector, and leaves as normalised planes.
#include "resize/resize.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "common/parallel.h"
#include "common/simd.h"

namespace usvs::USVS_ISA {
namespace {

// For each output position, the first source position and `taps` weights that add up to one.
struct Filter {
  Filter(int from, int to) : first(to) {
    const double scale = double(from) / to, reach = greater(scale, 1.0);
    taps = from == to ? 1 : lesser<int>(from, std::ceil(2 * reach));
    weights.resize(int64_t{to} * taps);
    for (int i = 0; i < to; ++i) {
      const double centre = (i + 0.5) * scale - 0.5;
      first[i] = std::clamp<int>(std::floor(centre - reach) + 1, 0, from - taps);
      float *own = &weights[int64_t{i} * taps], total = 0;
      for (int t = 0; t < taps; ++t) {
        total += own[t] = greater(0.0, 1 - std::abs(first[i] + t - centre) / reach);
      }
      for (int t = 0; t < taps; ++t) own[t] /= total;
    }
  }

  int taps;
  std::vector<int> first;
  std::vector<float> weights;
};

void blend_rows(const uint8_t* __restrict rows, int64_t length, const float* weights, int taps,
                float* __restrict line) {
  for (int64_t i = 0; i < length; ++i) line[i] = weights[0] * rows[i];
  for (int t = 1; t < taps; ++t) {
    const float weight = weights[t];
    rows += length;
    for (int64_t i = 0; i < length; ++i) line[i] += weight * rows[i];
  }
}

}  // namespace

void resize_frame(const Context& context, const Tensor& frame, const Tensor& levels,
                  const Tensor& image) {
  using Pixel = Vec<float, 4>;  // its last lane is the next pixel's red, and is dropped
  const Filter down(frame.h, image.h), across(frame.w, image.w);
  const float* level = levels.at<float>(0);
  const Pixel gain{level[0], level[1], level[2]}, offset{level[3], level[4], level[5]};
  const int64_t length = 3 * frame.w, plane = image.pixels();
  parallel_for(context, image.h, length * down.taps + image.w, [&](int begin, int end) {
    const Buffer<float> line(length + 1);
    line[length] = 0;
    for (int64_t y = begin; y < end; ++y) {
      blend_rows(frame.at<uint8_t>(0) + down.first[y] * length, length,
                 &down.weights[y * down.taps], down.taps, line.get());
      float* __restrict out = image.at<float>(0, 0, y);
      const float* weights = across.weights.data();
      for (int64_t x = 0; x < image.w; ++x) {
        const float* source = &line[3 * across.first[x]];
        Pixel sum{}, pixel;
        for (int t = 0; t < across.taps; ++t) {
          std::memcpy(&pixel, source + 3 * t, sizeof(pixel));
          sum += *weights++ * pixel;
        }
        sum = sum * gain + offset;
        for (int c = 0; c < 3; ++c) out[c * plane + x] = sum[c];
      }
    }
  });
}

}  // namespace usvs::USVS_ISA

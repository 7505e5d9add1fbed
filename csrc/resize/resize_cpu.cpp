// Resizing on the CPU (resize.h has the method). Each output row first blends its source rows,
// which are long and contiguous. It then blends along the row, a pixel to a vector, and leaves as
// normalised planes.
#include "resize/resize.h"

#include <vector>

#include "common/parallel.h"
#include "common/simd.h"

namespace usvs::USVS_ISA {
namespace {

// For each output position, the first source position and `taps` weights that add up to one.
struct Filter {
  Filter(int from, int to)
      : taps(Triangle<double>(0, from, to).taps), first(to), weights(int64_t{to} * taps) {
    for (int i = 0; i < to; ++i) {
      const Triangle<double> triangle(i, from, to);
      first[i] = triangle.first;
      float *own = &weights[int64_t{i} * taps], total = 0;
      for (int t = 0; t < taps; ++t) total += own[t] = triangle.weight(t);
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

void resize_frame(const Context& context, const Tensor& frame, const Levels& levels,
                  const Tensor& image) {
  using Pixel = Vec<float, 4>;  // its last lane is the next pixel's red, and is dropped
  const Filter down(frame.h, image.h), across(frame.w, image.w);
  Pixel gain{}, offset{};
  for (int c = 0; c < 3; ++c) gain[c] = levels[c], offset[c] = levels[3 + c];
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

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

// A frame of the right size only needs normalising.
void normalise(const Context& context, const Tensor& frame, const Levels& levels,
               const Tensor& image) {
  const float gain[3] = {float(levels[0]), float(levels[1]), float(levels[2])};
  const float offset[3] = {float(levels[3]), float(levels[4]), float(levels[5])};
  parallel_for(context, image.pixels(), 3, [&](int64_t begin, int64_t end) {
    const uint8_t* __restrict pixels = frame.at<uint8_t>();
    float* __restrict red = image.at<float>(0, 0), * __restrict green = image.at<float>(0, 1);
    float* __restrict blue = image.at<float>(0, 2);
#pragma omp simd
    for (int64_t i = begin; i < end; ++i) {
      red[i] = pixels[3 * i] * gain[0] + offset[0];
      green[i] = pixels[3 * i + 1] * gain[1] + offset[1];
      blue[i] = pixels[3 * i + 2] * gain[2] + offset[2];
    }
  });
}

}  // namespace

void resize_frame(const Context& context, const Tensor& frame, const Levels& levels,
                  const Tensor& image) {
  if (frame.h == image.h && frame.w == image.w) return normalise(context, frame, levels, image);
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

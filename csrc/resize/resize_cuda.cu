// Resizing on the GPU (resize.h has the method), one thread for each pixel of the result.
#include "common/cuda.cuh"
#include "resize/resize.h"

namespace usvs::cuda {
namespace {

struct ChannelLevels {
  float gain[3], offset[3];
};

template <class T>
__global__ void resize(Tensor frame, ChannelLevels levels, Tensor image) {
  int64_t y = item_index();
  const int x = take(y, image.w);
  if (y >= image.h) return;
  const Triangle<float> down(y, frame.h, image.h), across(x, frame.w, image.w);
  float sums[3] = {}, total = 0;
  for (int row = 0; row < down.taps; ++row) {
    const uint8_t* pixel = frame.at<uint8_t>(0, 0, down.first + row, across.first);
    for (int column = 0; column < across.taps; ++column, pixel += 3) {
      const float weight = down.weight(row) * across.weight(column);
      total += weight;
#pragma unroll
      for (int c = 0; c < 3; ++c) sums[c] += weight * pixel[c];
    }
  }
#pragma unroll
  for (int c = 0; c < 3; ++c) {
    *image.at<T>(0, c, y, x) = T(sums[c] / total * levels.gain[c] + levels.offset[c]);
  }
}

}  // namespace

void resize_frame(const Context& context, const Tensor& frame, const Levels& levels,
                  const Tensor& image) {
  ChannelLevels own;
  for (int c = 0; c < 3; ++c) own.gain[c] = levels[c], own.offset[c] = levels[3 + c];
  with_type(image.dtype, [&](auto type) {
    Device(context).for_items(resize<decltype(type)>, image.pixels(), frame, own, image);
  });
}

}  // namespace usvs::cuda

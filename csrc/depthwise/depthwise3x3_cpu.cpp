// Each pixel of the result gathers nine pixels of the source, a vector of channels at a time.
// A table for each axis says which, and a tap that falls outside reads a pixel of zeros. The
// input's gradient is the same gather with the tables inverted.
#include "depthwise/depthwise3x3.h"

#include <array>
#include <vector>

#include "common/parallel.h"
#include "common/simd.h"

namespace usvs::USVS_ISA {
namespace {

constexpr int kTaps = 9;

class Gather {
 public:
  Gather(const Tensor& to, const Tensor& from, int stride, int dilation, bool inverted)
      : to_(to), from_(from), zeros_(to.c) {
    const auto table = [&](int64_t places, int64_t sources) {
      std::vector<int64_t> entries(3 * places);
      for (int64_t i = 0; i < 3 * places; ++i) {
        const int64_t reach = (i % 3 - 1) * dilation, back = i / 3 - reach;
        const int64_t source = !inverted       ? i / 3 * stride + reach
                               : back % stride ? -1
                                               : back / stride;
        entries[i] = source < sources ? source : -1;
      }
      return entries;
    };
    rows_ = table(to.h, from.h), columns_ = table(to.w, from.w);
  }

  // Calls visit(pixel, taps) along the rows [begin, end), which count through all the images.
  template <class F>
  USVS_FLATTEN void sweep(int64_t begin, int64_t end, F visit) const {
    const int64_t channels = to_.c;
    for (int64_t row = begin; row < end; ++row) {
      const int64_t* ys = &rows_[row % to_.h * 3];
      const float* image = from_.at<float>(row / to_.h);
      for (int64_t x = 0; x < to_.w; ++x) {
        std::array<const float*, kTaps> taps;
        USVS_UNROLL
        for (int tap = 0; tap < kTaps; ++tap) {
          const int64_t y = ys[tap / 3], column = columns_[3 * x + tap % 3];
          taps[tap] = (y | column) < 0 ? zeros_.data() : image + (y * from_.w + column) * channels;
        }
        visit(to_.at<float>() + (row * to_.w + x) * channels, taps);
      }
    }
  }

 private:
  const Tensor to_, from_;
  const std::vector<float> zeros_;
  std::vector<int64_t> rows_, columns_;
};

void convolve(const Context& context, const Gather& gather, const Tensor& weight,
              const Tensor& bias, const Tensor& out) {
  const int64_t channels = out.c;
  std::vector<Floats> packed(ceil_div(channels, kLanes) * (kTaps + 1));
  for (int64_t c = 0; c < channels; ++c) {
    Floats* own = &packed[c / kLanes * (kTaps + 1)];
    for (int i = 0; i < kTaps; ++i) own[i][c % kLanes] = *weight.at<float>(c, 0, i / 3, i % 3);
    if (bias.data) own[kTaps][c % kLanes] = *bias.at<float>(c);
  }
  parallel_for(context, out.n * out.h, out.w * channels, [&](int64_t begin, int64_t end) {
    gather.sweep(begin, end, [channels, all = packed.data()](float* pixel, const auto& taps) {
      const Floats* filter = all;
      for_vectors<float>(channels, [&](int64_t c, int64_t left) {
        Floats sums[3] = {filter[kTaps], -Floats{}, -Floats{}};
        USVS_UNROLL
        for (int i = 0; i < kTaps; ++i) sums[i % 3] += filter[i] * load_some(taps[i] + c, left);
        store_some(pixel + c, sums[0] + sums[1] + sums[2], left);
        filter += kTaps + 1;
      });
    });
  });
}

}  // namespace

void depthwise3x3(const Context& context, const Tensor& x, const Tensor& weight, const Tensor& bias,
                  int stride, int dilation, const Tensor& out) {
  convolve(context, Gather(out, x, stride, dilation, false), weight, bias, out);
}

void depthwise3x3_backward(const Context& context, const Tensor& grad, const Tensor& x,
                           const Tensor& weight, int stride, int dilation, const Tensor& grad_x,
                           const Tensor& grad_filters) {
  convolve(context, Gather(grad_x, grad, stride, dilation, true), weight, Tensor{}, grad_x);
  const Gather gather(grad, x, stride, dilation, false);
  const int64_t parts = grad_filters.n, rows = grad.n * grad.h, channels = x.c;
  parallel_for(context, parts, grad.numel() / parts, [&](int64_t begin, int64_t end) {
    for (int64_t part = begin; part < end; ++part) {
      std::vector<Floats> packed(ceil_div(channels, kLanes) * (kTaps + 1));
      const auto add = [channels, all = packed.data()](const float* pixel, const auto& taps) {
        Floats* sums = all;
        for_vectors<float>(channels, [&](int64_t c, int64_t left) {
          const Floats error = load_some(pixel + c, left);
          USVS_UNROLL
          for (int i = 0; i < kTaps; ++i) sums[i] += error * load_some(taps[i] + c, left);
          sums[kTaps] += error;
          sums += kTaps + 1;
        });
      };
      gather.sweep(rows * part / parts, rows * (part + 1) / parts, add);
      for_vectors<float>(channels, [&](int64_t c, int64_t left) {
        for (int i = 0; i <= kTaps; ++i) {
          store_some(grad_filters.at<float>(part, i, c), packed[c / kLanes * (kTaps + 1) + i],
                     left);
        }
      });
    }
  });
}

}  // namespace usvs::USVS_ISA

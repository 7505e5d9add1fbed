// The direct 7x7 convolution, for so few channels that vectors must run along rows. A job is a
// band of one image's rows, staged as planes with a zero border.
#include <algorithm>

#include "common/copy.h"
#include "common/parallel.h"
#include "conv7x7/conv7x7.h"

namespace usvs::USVS_ISA {
namespace {

constexpr int kSide = 7, kMargin = kSide / 2, kSpan = 8;

class Band {
 public:
  Band(const Tensor& like, int64_t channels, int64_t rows)
      : pitch(round_up(like.w, kLanes) + kLanes + kLanes),
        plane((round_up(rows, kSpan) + 2 * kMargin) * pitch),
        cells_(channels * plane) {
    std::fill_n(cells_.get(), channels * plane, 0.f);
  }

  // The corner of the window round the band's first cell.
  float* corner(int64_t c) const { return &cells_[c * plane]; }

  // The image's rows [first, last), placed so that row `top` is the band's first.
  void load_rows(const Tensor& image, int64_t top, int64_t first, int64_t last) const {
    first = greater<int64_t>(first, 0), last = lesser(last, image.h);
    const Tensor rows = image.window(first, 0, last - first, image.w);
    float* to = corner(0) + (first - top + kMargin) * pitch + kMargin;
    copy(scratch_like(rows, to, plane, pitch, 1), rows);
  }

  const int64_t pitch, plane;

 private:
  const Buffer<float> cells_;
};

}  // namespace

void thin_conv(const Context& context, const Tensor& x, const Tensor& weight, const Tensor& bias,
               const Tensor& out) {
  // Taller bands stage fewer rows twice, but shorter ones share out more evenly.
  const bool few = x.n * ceil_div(x.h, 3 * kSpan) < 4 * context.threads;
  const int64_t band_rows = few ? kSpan : 3 * kSpan;
  const int64_t bands = ceil_div(x.h, band_rows), cost = 4 * band_rows * x.w * x.c * out.c;
  parallel_for(context, x.n * bands, cost, [&](int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; ++item) {
      const int64_t n = item / bands, top = item % bands * band_rows,
                    rows = lesser(band_rows, x.h - top);
      const Band in(x, x.c, rows), result(x, out.c, rows);
      in.load_rows(x.channels(n, 0, x.c), top, top - kMargin, top + rows + kMargin);
      for (int64_t o = 0; o < out.c; ++o) {
        for (int64_t y = 0; y < rows; y += kSpan) {
          for (int64_t at = y * in.pitch; at < y * in.pitch + x.w; at += kLanes) {
            Floats sums[kSpan];
            for (Floats& sum : sums) sum = splat(bias.data ? *bias.at<float>(o) : 0.f);
            for (int64_t i = 0; i < x.c * kSide; ++i) {  // a column of taps feeds eight rows
              Floats taps[kSide];
              USVS_UNROLL
              for (int k = 0; k < kSide; ++k) {
                taps[k] = splat(*weight.at<float>(o, i / kSide, k, i % kSide));
              }
              const float* column = in.corner(i / kSide) + at + i % kSide;
              USVS_UNROLL
              for (int r = 0; r < kSpan + kSide - 1; ++r) {
                const Floats cells = load(column + r * in.pitch);
                USVS_UNROLL
                for (int k = 0; k < kSide; ++k) {
                  if (r - k >= 0 && r - k < kSpan) sums[r - k] += taps[k] * cells;
                }
              }
            }
            USVS_UNROLL
            for (int r = 0; r < kSpan; ++r) store(result.corner(o) + at + r * in.pitch, sums[r]);
          }
        }
      }
      const Tensor part = out.channels(n, 0, out.c).window(top, 0, rows, x.w);
      copy(part, scratch_like(part, result.corner(0), result.plane, result.pitch, 1));
    }
  });
}

void thin_conv_filter_gradient(const Context& context, const Tensor& grad, const Tensor& x,
                               const Tensor& grad_weight) {
  parallel_for(context, x.n * x.c, 4 * grad.c * x.pixels(), [&](int64_t begin, int64_t end) {
    const Band in(x, 1, x.h), error(x, grad.c, x.h);
    for (int64_t item = begin; item < end; ++item) {
      const int64_t n = item / x.c, c = item % x.c;
      in.load_rows(x.channels(n, c, 1), 0, 0, x.h);
      if (item == begin || c == 0) error.load_rows(grad.channels(n, 0, grad.c), 0, 0, x.h);
      for (int64_t o = 0; o < grad.c; ++o) {
        const float* errors = error.corner(o) + kMargin * in.pitch + kMargin;
        for (int column = 0; column < kSide; ++column) {
          const float* cells = in.corner(0) + column;
          Floats sums[kSide] = {};
          for (int64_t y = 0; y < x.h; ++y) {
            for (int64_t at = y * in.pitch; at < y * in.pitch + x.w; at += kLanes) {
              USVS_UNROLL
              for (int k = 0; k < kSide; ++k) {
                sums[k] += load(errors + at) * load(cells + at + k * in.pitch);
              }
            }
          }
          USVS_UNROLL
          for (int k = 0; k < kSide; ++k) {
            *grad_weight.at<float>(n, o * x.c + c, k, column) = sum_lanes(sums[k]);
          }
        }
      }
    }
  });
}

}  // namespace usvs::USVS_ISA

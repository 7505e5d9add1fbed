// Each direction is one sweep for two sums a channel and one sweep to write the result. Backward
// works out again which cells were clamped, so that nothing but x need be kept. Sums are taken in
// a fixed number of parts, which makes them the same on any number of threads.
#include "norm_clamp/norm_clamp.h"

#include <vector>

#include "common/parallel.h"
#include "common/simd.h"

namespace usvs::USVS_ISA {
namespace {

using Pair = std::pair<Floats, Floats>;

// terms(at, c, left) gives two vectors for the cells from `at` on, whose first channel is c.
// Returns their means over the pixels: the first's for each channel, then the second's.
template <class F>
std::vector<double> channel_means(const Context& context, const Tensor& x, F terms) {
  constexpr int64_t kParts = 32, kBurst = 8, kFlush = 32 * kBurst;
  const int64_t rows = x.n * x.pixels(), channels = x.c, parts = lesser(kParts, rows);
  std::vector<double> totals(parts * 2 * channels);
  parallel_for(context, parts, x.numel() / parts, [&](int64_t begin, int64_t end) USVS_FLATTEN {
    const int64_t pitch = round_up(channels, kLanes);
    const Buffer<float> recent(2 * pitch);  // emptied into doubles before rounding builds up
    for (int64_t part = begin; part < end; ++part) {
      for (int64_t row = rows * part / parts, stop = rows * (part + 1) / parts; row < stop;) {
        std::fill_n(recent.get(), 2 * pitch, 0.f);
        for (const int64_t flush = lesser(stop, row + kFlush); row < flush;) {
          const int64_t last = lesser(flush, row + kBurst);
          for_vectors<float>(channels, [&](int64_t c, int64_t left) {
            Floats first = load(&recent[c]), second = load(&recent[pitch + c]);
            for (int64_t r = row; r < last; ++r) {
              const Pair pair = terms(r * channels + c, c, left);
              first += pair.first, second += pair.second;
            }
            store(&recent[c], first), store(&recent[pitch + c], second);
          });
          row = last;
        }
        double* total = &totals[part * 2 * channels];
        for (int64_t c = 0; c < channels; ++c) {
          total[c] += recent[c], total[channels + c] += recent[pitch + c];
        }
      }
    }
  });
  std::vector<double> means(2 * channels);
  for (int64_t part = 0; part < parts; ++part) {
    for (int64_t i = 0; i < 2 * channels; ++i) means[i] += totals[part * 2 * channels + i];
  }
  for (double& mean : means) mean /= rows;
  return means;
}

template <class F>
void map_cells(const Context& context, const Tensor& out, F value) {
  const int64_t channels = out.c;
  float* result = out.at<float>();
  parallel_for(context, out.n * out.pixels(), channels, [=](int64_t row, int64_t end) USVS_FLATTEN {
    for (int64_t at = row * channels; at < end * channels; at += channels) {
      for_vectors<float>(channels, [&](int64_t c, int64_t left) {
        store_some(result + at + c, value(at + c, c, left), left);
      });
    }
  });
}

// The normalisation itself, in the one form that both directions use.
struct Normalizer {
  const float *values, *mean, *scale, *bias;

  Floats centred(int64_t at, int64_t c, int64_t left) const {
    return load_some(values + at, left) - load_some(mean + c, left);
  }
  Floats operator()(int64_t at, int64_t c, int64_t left) const {
    return centred(at, c, left) * load_some(scale + c, left) + load_some(bias + c, left);
  }
};

float inverse_spread(const Tensor& variance, int64_t c, const NormSettings& settings) {
  return 1 / std::sqrt(variance.at<float>()[c] + settings.epsilon);
}

std::vector<float> scales(const Tensor& weight, const Tensor& variance,
                          const NormSettings& settings) {
  std::vector<float> scale(weight.n);
  for (int64_t c = 0; c < weight.n; ++c) {
    scale[c] = weight.at<float>()[c] * inverse_spread(variance, c, settings);
  }
  return scale;
}

}  // namespace

void norm_clamp(const Context& context, const Tensor& x, const Tensor& weight, const Tensor& bias,
                const NormSettings& settings, const Tensor& out, const Tensor& mean,
                const Tensor& variance) {
  // Measuring from the first pixel keeps a large mean from swamping the variance.
  const float* values = x.at<float>();
  const auto moments = channel_means(context, x, [=](int64_t at, int64_t c, int64_t left) {
    const Floats offset = load_some(values + at, left) - load_some(values + c, left);
    return Pair{offset, offset * offset};
  });
  for (int64_t c = 0; c < x.c; ++c) {
    mean.at<float>()[c] = values[c] + moments[c];
    variance.at<float>()[c] = greater(moments[x.c + c] - moments[c] * moments[c], 0.0);
  }
  const std::vector<float> scale = scales(weight, variance, settings);
  const Normalizer normalize{values, mean.at<float>(), scale.data(), bias.at<float>()};
  const Floats low = splat(settings.low), high = splat(settings.high);
  map_cells(context, out, [=](int64_t at, int64_t c, int64_t left) {
    return lesser(greater(normalize(at, c, left), low), high);
  });
}

void norm_clamp_backward(const Context& context, const Tensor& grad, const Tensor& x,
                         const Tensor& weight, const Tensor& bias, const Tensor& mean,
                         const Tensor& variance, const NormSettings& settings, const Tensor& grad_x,
                         const Tensor& grad_weight, const Tensor& grad_bias) {
  const std::vector<float> scale = scales(weight, variance, settings);
  const Normalizer normalize{x.at<float>(), mean.at<float>(), scale.data(), bias.at<float>()};
  const Floats low = splat(settings.low), high = splat(settings.high);
  const auto passed = [=, errors = grad.at<float>()](int64_t at, int64_t c, int64_t left) {
    const Floats z = normalize(at, c, left);
    return (z <= low) | (z >= high) ? Floats{} : load_some(errors + at, left);
  };
  const auto means = channel_means(context, x, [=](int64_t at, int64_t c, int64_t left) {
    const Floats error = passed(at, c, left);
    return Pair{error, error * normalize.centred(at, c, left)};
  });
  std::vector<float> shifts(x.c), slopes(x.c);
  for (int64_t c = 0; c < x.c; ++c) {
    const double inverse = inverse_spread(variance, c, settings), rows = x.n * x.pixels();
    grad_bias.at<float>()[c] = means[c] * rows;
    grad_weight.at<float>()[c] = means[x.c + c] * rows * inverse;
    shifts[c] = means[c], slopes[c] = means[x.c + c] * inverse * inverse;
  }
  const float *shift = shifts.data(), *slope = slopes.data();
  map_cells(context, grad_x, [=](int64_t at, int64_t c, int64_t left) {
    const Floats trend = normalize.centred(at, c, left) * load_some(slope + c, left);
    const Floats error = passed(at, c, left) - load_some(shift + c, left) - trend;
    return error * load_some(normalize.scale + c, left);
  });
}

}  // namespace usvs::USVS_ISA

// Recolouring on the CPU (recolor.h has the method). Only two rows of logits are ever widened to
// the picture's width; each row of pixels blends them in registers and writes its own classes.
// Votes are counted by runs. `safe` then revisits just the pixels whose lead a bonus can overturn.
#include "recolor/recolor.h"

#include <algorithm>
#include <mutex>

#include "common/parallel.h"
#include "common/runs.h"

namespace usvs::USVS_ISA {
namespace {

using namespace recolor_math;

// One picture's labels, a row at a time, with one for each pixel.
class LabelRows {
 public:
  LabelRows(const Tensor& labels, const RecolorSettings& settings, int width)
      : labels_(labels), settings_(settings), width_(width), wide_(settings.step > 1 ? width : 0) {}

  const int32_t* of(int y) {
    const int row = label_index(settings_, y, labels_.h), step = settings_.step;
    const int32_t* labels = labels_.at<int32_t>(0, 0, row);
    if (step == 1) return labels;
    if (std::exchange(widened_, row) == row) return wide_.get();
    const int whole = lesser<int>(labels_.w, width_ / step);
    for (int offset = 0; offset < step; ++offset) {
      for (int x = 0; x < whole; ++x) wide_[x * step + offset] = labels[x];
    }
    for (int x = whole * step; x < width_; ++x) {
      wide_[x] = labels[label_index(settings_, x, labels_.w)];
    }
    return wide_.get();
  }

 private:
  const Tensor& labels_;
  const RecolorSettings& settings_;
  const int width_;
  const Buffer<int32_t> wide_;
  int widened_ = -1;
};

class Recoloring {
 public:
  Recoloring(const Context& context, const Tensor& scores, const RecolorSettings& settings,
             int height, int width)
      : context_(context),
        settings_(settings),
        classes_(scores.c),
        height_(height),
        width_(width),
        pitch_(round_up(width, 64)),
        tallies_(int64_t{settings.superpixels} * classes_),
        fixed_(scores.c * scores.pixels()),
        logits_{fixed_.get(), classes_, int(scores.h), int(scores.w)},
        taps_(pitch_),
        close_(height * pitch_ / 64),
        votes_(tallies_),
        reach_(*std::max_element(settings.strength, settings.strength + classes_)) {
    for (int x = 0; x < pitch_; ++x) taps_[x] = tap(lesser(x, width - 1), width, scores.w);
  }

  void run(const Tensor& scores, const Tensor& labels, uint8_t* mask) {
    parallel_for(context_, scores.h, scores.c * scores.w, [&](int begin, int end) {
      const Buffer<float> highest(scores.w);
      for (int y = begin; y < end; ++y) fix_row(scores, y, highest.get());
    });
    std::fill_n(votes_.get(), tallies_, 0);
    std::mutex merging;
    parallel_for(context_, height_, width_, [&](int begin, int end) {
      const Buffer<int32_t> wide(2 * classes_ * pitch_), votes(tallies_);
      std::fill_n(votes.get(), tallies_, 0);
      LabelRows label_rows(labels, settings_, width_);
      int widened[2] = {-1, -1};
      for (int64_t y = begin; y < end; ++y) {
        const Tap rows = tap(y, height_, logits_.height);
        const auto wide_row = [&](int row) {
          int32_t* values = &wide[row % 2 * classes_ * pitch_];
          if (std::exchange(widened[row % 2], row) != row) widen(row, values);
          return values;
        };
        classify(wide_row(rows.first), wide_row(rows.second), rows.weight, y, mask + y * width_);
        if (labels.data) vote(label_rows.of(y), mask + y * width_, votes.get());
      }
      const std::lock_guard lock(merging);
      for (int64_t i = 0; i < tallies_; ++i) votes_[i] += votes[i];
    });
    if (!labels.data) return;
    for (int64_t i = 0; i < tallies_; i += classes_) count_votes(settings_, classes_, &votes_[i]);
    parallel_for(context_, height_, width_, [&](int begin, int end) {
      LabelRows label_rows(labels, settings_, width_);
      for (int64_t y = begin; y < end; ++y) revise(y, label_rows.of(y), mask + y * width_);
    });
  }

 private:
  void fix_row(const Tensor& scores, int y, float* __restrict highest) const {
    const int64_t width = scores.w, step = scores.sw;
    std::fill_n(highest, width, -INFINITY);
    for (int k = 0; k < classes_; ++k) {
      const float *row = scores.at<float>(0, k, y), bias = settings_.bias[k];
      for (int64_t x = 0; x < width; ++x) highest[x] = greater(highest[x], row[x * step] + bias);
    }
    for (int k = 0; k < classes_; ++k) {
      const float *row = scores.at<float>(0, k, y), bias = settings_.bias[k];
      int32_t* fixed = &fixed_[(k * scores.h + y) * width];
      for (int64_t x = 0; x < width; ++x) fixed[x] = to_fixed(row[x * step] + bias, highest[x]);
    }
  }

  void widen(int y, int32_t* __restrict wide) const {
    for (int k = 0; k < classes_; ++k, wide += pitch_) {
      const int32_t* row = logits_.row(k, y);
      for (int x = 0; x < pitch_; ++x) {
        wide[x] = blend(row[taps_[x].first], row[taps_[x].second], taps_[x].weight);
      }
    }
  }

  // Writes a row's own classes, and marks the pixels that lead by no more than the largest bonus.
  void classify(const int32_t* upper, const int32_t* lower, int weight, int64_t y,
                uint8_t* mask) const {
    for (int x = 0; x < width_; x += 64) {
      int8_t own[64];
      uint64_t close = 0;
      for (int part = 0; part < 64; part += kBytes) {
        Ints best[4] = {}, first[4], second[4];
        for (int i = 0; i < 4; ++i) first[i] = second[i] = splat(INT32_MIN);
        for (int k = 0; k < classes_; ++k) {
          USVS_UNROLL
          for (int i = 0; i < 4; ++i) {
            const int64_t at = k * pitch_ + x + part + i * kLanes;
            const Ints value = blend(load(upper + at), load(lower + at), weight);
            best[i] = value > first[i] ? splat(k - 128) : best[i];
            second[i] = greater(second[i], lesser(first[i], value));
            first[i] = greater(first[i], value);
          }
        }
        store(own + part, narrow(best[0], best[1], best[2], best[3]) ^ int8_t{-128});
        USVS_UNROLL
        for (int i = 0; i < 4; ++i) {
          close |= lane_bits(second[i] + reach_ >= first[i]) << (part + i * kLanes);
        }
      }
      const int count = lesser(64, width_ - x);
      count == 64 ? std::memcpy(mask + x, own, 64) : std::memcpy(mask + x, own, count);
      close_[(y * pitch_ + x) / 64] = close & ~uint64_t{0} >> (64 - count);
    }
  }

  bool counts(int32_t label) const { return uint32_t(label) < uint32_t(settings_.superpixels); }

  void vote(const int32_t* labels, const uint8_t* mask, int32_t* votes) const {
    const int8_t* own = reinterpret_cast<const int8_t*>(mask);
    const int64_t classes = classes_;
    const uint32_t superpixels = settings_.superpixels;
    int start = 0;
    const auto end_run = [&](int stop) {
      const uint32_t label = labels[start];
      if (label < superpixels) votes[label * classes + mask[start]] += stop - start;
      start = stop;
    };
    for (int x = 0; x < width_; x += 64) {
      const uint64_t starts = run_starts(labels, x, width_) | run_starts(own, x, width_);
      for_each_bit(starts, [&](int bit) { end_run(x + bit); });
    }
    end_run(width_);
  }

  void revise(int64_t y, const int32_t* labels, uint8_t* __restrict mask) const {
    const auto tally = [&](int x) { return &votes_[int64_t{labels[x]} * classes_]; };
    if (settings_.mode == RecolorMode::majority) {
      for (int x = 0; x < width_; ++x) mask[x] = counts(labels[x]) ? *tally(x) : mask[x];
      return;
    }
    const Tap rows = tap(y, height_, logits_.height);
    for (int first = 0; first < width_; first += 64) {
      for_each_bit(close_[(y * pitch_ + first) / 64], [&](int bit) {
        const int x = first + bit;
        if (settings_.is_protected[mask[x]] || !counts(labels[x])) return;
        mask[x] = safe_class(logits_, tally(x), rows, taps_[x]);
      });
    }
  }

  const Context& context_;
  const RecolorSettings& settings_;
  const int classes_, height_, width_;
  const int64_t pitch_, tallies_;
  const Buffer<int32_t> fixed_;
  const Logits logits_;
  const Buffer<Tap> taps_;
  const Buffer<uint64_t> close_;
  const Buffer<int32_t> votes_;
  const int32_t reach_;
};

}  // namespace

void recolor(const Context& context, const Tensor& scores, const Tensor& labels,
             const RecolorSettings& settings, const Tensor& mask) {
  Recoloring recoloring(context, scores, settings, mask.h, mask.w);
  for (int64_t n = 0; n < scores.n; ++n) {
    recoloring.run(scores.channels(n, 0, scores.c), labels.data ? labels.channels(n, 0, 1) : labels,
                   mask.at<uint8_t>(n));
  }
}

}  // namespace usvs::USVS_ISA

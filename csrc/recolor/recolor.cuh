// Recolouring on the GPU (recolor.h has the method), one thread for each cell, pixel or
// superpixel. Neighbouring lanes that cast the same vote cast it in one atomic.
#pragma once

#include <cmath>

#include "common/cuda.cuh"
#include "recolor/recolor.h"

namespace usvs::cuda::recoloring {

using namespace recolor_math;

struct Job {
  Tensor scores, labels, mask;
  int32_t *fixed, *votes;  // (N, K, h, w) and (N, superpixels, K)
  RecolorSettings settings;

  USVS_HD int64_t tallies() const { return scores.n * settings.superpixels; }
};

// This thread's pixel.
struct Pixel {
  Logits logits;
  Tap y, x;
  int64_t tally;  // where its superpixel's votes start, or -1 if it has none

  USVS_DEVICE explicit Pixel(const Job& job) {
    const Tensor& scores = job.scores;
    int64_t n = item_index();
    const int column = take(n, job.mask.w), row = take(n, job.mask.h);
    x = tap(column, job.mask.w, scores.w);
    y = tap(row, job.mask.h, scores.h);
    logits = {job.fixed + n * scores.c * scores.pixels(), int(scores.c), int(scores.h),
              int(scores.w)};
    tally = -1;
    if (!job.labels.data) return;
    const int32_t label =
        *job.labels.at<int32_t>(n, 0, label_index(job.settings, row, job.labels.h),
                                label_index(job.settings, column, job.labels.w));
    const int32_t superpixels = job.settings.superpixels;
    if (label >= 0 && label < superpixels) tally = (n * superpixels + label) * scores.c;
  }
};

// Also empties the votes.
static __global__ void fix_logits(Job job) {
  const Tensor& scores = job.scores;
  if (item_index() < job.tallies() * scores.c) job.votes[item_index()] = 0;
  int64_t n = item_index();
  const int64_t x = take(n, scores.w), y = take(n, scores.h);
  if (n >= scores.n) return;
  const auto logit = [&](int k) { return *scores.at<float>(n, k, y, x) + job.settings.bias[k]; };
  float highest = -INFINITY;
  for (int k = 0; k < scores.c; ++k) highest = greater(highest, logit(k));
  for (int k = 0; k < scores.c; ++k) {
    const int64_t at = ((n * scores.c + k) * scores.h + y) * scores.w + x;
    job.fixed[at] = to_fixed(logit(k), highest);
  }
}

static __global__ void classify(Job job) {
  long long vote = -1;
  if (item_index() < job.mask.numel()) {
    const Pixel p(job);
    const int own =
        best_class(p.logits.classes, [&](int k) { return p.logits.resized(k, p.y, p.x); });
    job.mask.at<uint8_t>()[item_index()] = own;
    if (p.tally >= 0) vote = p.tally + own;
  }
  const Run run = Run::of(vote);
  if (vote >= 0 && run.before == 0) atomicAdd(&job.votes[vote], run.length);
}

static __global__ void tally(Job job) {
  if (item_index() >= job.tallies()) return;
  count_votes(job.settings, job.scores.c, job.votes + item_index() * job.scores.c);
}

static __global__ void revise(Job job) {
  if (item_index() >= job.mask.numel()) return;
  const Pixel p(job);
  uint8_t& own = job.mask.at<uint8_t>()[item_index()];
  if (p.tally < 0) return;
  if (job.settings.mode == RecolorMode::majority) {
    own = job.votes[p.tally];
  } else if (!job.settings.is_protected[own]) {
    own = safe_class(p.logits, job.votes + p.tally, p.y, p.x);
  }
}

}  // namespace usvs::cuda::recoloring

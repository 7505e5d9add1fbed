// Recolouring on the GPU (recolor.h has the method), one thread for each cell, pixel or
// superpixel. Neighbouring lanes that cast the same vote cast it in one atomic.
#pragma once

#include <cmath>

#include "common/cuda.cuh"
#include "recolor/recolor.h"

namespace usvs::cuda::recoloring {

using namespace recolor_math;

struct Job {
  Tensor scores, mask;
  const int32_t* labels;
  int32_t *fixed, *votes;  // (N, K, h, w) and (N, superpixels, K)
  int32_t superpixels;
};

// This thread's pixel.
struct Pixel {
  Logits logits;
  Tap y, x;
  int64_t tally;  // where its superpixel's votes start, or -1 if it has none

  USVS_DEVICE explicit Pixel(const Job& job) {
    const Tensor& scores = job.scores;
    int64_t n = item_index();
    x = tap(take(n, job.mask.w), job.mask.w, scores.w);
    y = tap(take(n, job.mask.h), job.mask.h, scores.h);
    logits = {job.fixed + n * scores.c * scores.pixels(), int(scores.c), int(scores.h),
              int(scores.w)};
    const int32_t label = job.labels ? job.labels[item_index()] : -1;
    tally = label >= 0 && label < job.superpixels ? (n * job.superpixels + label) * scores.c : -1;
  }
};

static __global__ void fix_logits(Job job) {
  const Tensor& scores = job.scores;
  int64_t n = item_index();
  const int64_t x = take(n, scores.w), y = take(n, scores.h);
  if (n >= scores.n) return;
  float highest = -INFINITY;
  for (int k = 0; k < scores.c; ++k) highest = greater(highest, *scores.at<float>(n, k, y, x));
  for (int k = 0; k < scores.c; ++k) {
    const int64_t at = ((n * scores.c + k) * scores.h + y) * scores.w + x;
    job.fixed[at] = to_fixed(*scores.at<float>(n, k, y, x), highest);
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

static __global__ void tally(Job job, RecolorSettings settings) {
  if (item_index() >= job.scores.n * job.superpixels) return;
  count_votes(settings, job.scores.c, job.votes + item_index() * job.scores.c);
}

static __global__ void revise(Job job, RecolorSettings settings) {
  if (item_index() >= job.mask.numel()) return;
  const Pixel p(job);
  uint8_t& own = job.mask.at<uint8_t>()[item_index()];
  if (p.tally < 0) return;
  if (settings.mode == RecolorMode::majority) {
    own = job.votes[p.tally];
  } else if (!settings.is_protected[own]) {
    own = safe_class(p.logits, job.votes + p.tally, p.y, p.x);
  }
}

}  // namespace usvs::cuda::recoloring

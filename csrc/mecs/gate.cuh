// MECS's channel gate, and each image's filters for depthwise_cross. The gate is constant over a
// plane, so it goes into the 5x5's taps, and the gated map is never written.
//
// A warp takes one channel of one image. Each block works out the hidden layer for itself, which is
// quicker than a launch of its own.
#pragma once

#include "common/cuda.cuh"
#include "depthwise/depthwise_cross.h"
#include "mecs/mecs.h"

namespace usvs::cuda::mecs_gate {

using namespace cross_filters;

constexpr int kWarps = 16, kBlock = kWarps * kWarp, kStatistics = 3, kStrips = 6;

struct Convolution {
  Tensor weight, bias;
};

struct Job {
  Tensor pooled;  // (N, C, kStatistics)
  Convolution squeeze, expand, local, strips[kStrips];
  Tensor gate, filters;  // (N, C) and (N, C, kCount)
};

// One output of a 1x1 for each of the statistics, whose inputs are input(statistic, channel).
template <class T, class F>
USVS_DEVICE void apply(const Convolution& layer, int output, F input, float (&sums)[kStatistics]) {
  const float bias = *layer.bias.at<T>(output);
#pragma unroll 4
  for (int c = lane(); c < layer.weight.c; c += kWarp) {
    const float weight = *layer.weight.at<T>(output, c);
#pragma unroll
    for (int s = 0; s < kStatistics; ++s) sums[s] += weight * input(s, c);
  }
#pragma unroll
  for (float& sum : sums) sum = sum_over_warp(sum) + bias;
}

// One column of a channel's filters, before the gate.
template <class T>
USVS_DEVICE float filter_column(const Job& job, int c, int column) {
  if (column < kSquareBias) return *job.local.weight.at<T>(c, 0, column / kSide, column % kSide);
  if (column == kSquareBias) return *job.local.bias.at<T>(c);
  const int arm = (column - kCross) / kArm, from_middle = (column - kCross) % kArm - kArm / 2;
  float sum = 0;
#pragma unroll
  for (int i = 0; i < kStrips; ++i) {
    const Tensor& weight = job.strips[i].weight;
    const int length = weight.pixels(), tap = from_middle + length / 2;
    const bool reaches = i % 2 == arm && tap >= 0 && tap < length;
    if (column == kCrossBias) sum += float(*job.strips[i].bias.at<T>(c));
    if (reaches) sum += float(weight.at<T>(c)[tap * weight.pixel_stride()]);
  }
  return sum;
}

template <class T>
__global__ void __launch_bounds__(kBlock, 1) make_filters(Job job) {
  __shared__ float hidden[kStatistics][kMostMecsHidden];
  int64_t n = blockIdx.x;
  const int c = take(n, ceil_div(job.gate.c, kWarps)) * kWarps + warp();
  const auto pooled = [&](int s, int channel) { return float(*job.pooled.at<T>(n, channel, s)); };
  for (int output = warp(); output < job.squeeze.weight.n; output += kWarps) {
    float sums[kStatistics] = {};
    apply<T>(job.squeeze, output, pooled, sums);
#pragma unroll
    for (int s = 0; s < kStatistics; ++s) {
      if (lane() == s) hidden[s][output] = greater(sums[s], 0.f);
    }
  }
  __syncthreads();
  if (c >= job.gate.c) return;

  float logits[kStatistics] = {};
  apply<T>(job.expand, c, [](int s, int channel) { return hidden[s][channel]; }, logits);
  const float gate = sigmoid(logits[0]) + sigmoid(logits[1]) + sigmoid(logits[2]);
  if (lane() == 0) *job.gate.at<T>(n, c) = T(gate);
#pragma unroll
  for (int column = lane(); column < kCount; column += kWarp) {
    const float value = filter_column<T>(job, c, column);
    *job.filters.at<T>(n, c, column) = T(column < kSquareBias ? gate * value : value);
  }
}

}  // namespace usvs::cuda::mecs_gate

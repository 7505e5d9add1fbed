// One row of a convolution, with its bias and clamp.
#pragma once

#include "common/simd.h"
#include "network/network.h"

namespace usvs::USVS_ISA {

constexpr int kMostKernelSide = 31;

// `rows` has the input row for each row of taps, at its first pixel, or null where that is padding.
// `source` is the node that they are of.

// weights has a scale for each output channel, then each one's bias, then for each pair of vectors
// of outputs, and for a last single one, the words of every tap's input channels in turn.
void dense_row(const Node& node, const Node& source, const float* const* rows, const float* weights,
               float* scratch, float* out);

// weights has the bias and then each tap, as `pitch` channels.
void depthwise_row(const Node& node, const Node& source, const float* const* rows,
                   const float* weights, float* out);

// How many inputs a 32-bit word of a dense row holds. On x86 they are 16-bit integers, which it
// multiplies twice as fast as floats. NEON gains nothing from them.
#ifdef __x86_64__
constexpr int kInputsInWord = 2;
#else
constexpr int kInputsInWord = 1;
#endif

}  // namespace usvs::USVS_ISA

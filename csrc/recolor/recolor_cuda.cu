// Launches the kernels of recolor.cuh.
#include "recolor/recolor.cuh"

namespace usvs::cuda {

using namespace recoloring;

void recolor(const Context& context, const Tensor& scores, const Tensor& labels,
             const RecolorSettings& settings, const Tensor& mask) {
  const Device device(context);
  const int64_t votes = scores.n * settings.superpixels * scores.c;
  const Job job{scores,
                labels,
                mask,
                device.scratch<int32_t>(scores.numel()),
                device.scratch<int32_t>(votes),
                settings};
  device.for_items(fix_logits, greater(scores.n * scores.pixels(), votes), job);
  device.for_items(classify, mask.numel(), job);
  if (!labels.data) return;
  device.for_items(tally, job.tallies(), job);
  device.for_items(revise, mask.numel(), job);
}

}  // namespace usvs::cuda

// Launches the kernels of recolor.cuh.
#include "recolor/recolor.cuh"

namespace usvs::cuda {

using namespace recoloring;

void recolor(const Context& context, const Tensor& scores, const Tensor& labels,
             const RecolorSettings& settings, const Tensor& mask) {
  const Device device(context);
  const int64_t superpixels = scores.n * settings.superpixels;
  const Job job{scores,
                mask,
                reinterpret_cast<const int32_t*>(labels.data),
                device.scratch<int32_t>(scores.numel()),
                device.zeros<int32_t>(superpixels * scores.c),
                settings.superpixels};
  device.for_items(fix_logits, scores.n * scores.pixels(), job);
  device.for_items(classify, mask.numel(), job);
  if (!job.labels) return;
  device.for_items(tally, superpixels, job, settings);
  device.for_items(revise, mask.numel(), job, settings);
}

}  // namespace usvs::cuda

// Launches the kernels of median_pool.cuh.
#include "median_pool/median_pool.cuh"
#include "median_pool/median_pool.h"

namespace usvs::cuda {
namespace {

using namespace pooling;

// In channels-last a block takes enough planes to use up each 32-byte sector that it reads.
Slices slice(const Tensor& x) {
  constexpr int kPerThread = 32;
  const int together = x.channels_last() ? 32 / size_of(x.dtype) : 1;
  const int64_t count = ceil_div(x.pixels(), kPerThread * kThreads / together);
  return {x.n * x.c, x.pixels(), count, together};
}

}  // namespace

void median_pool(const Context& context, const Tensor& x, const Tensor& mean, const Tensor& max,
                 const Tensor& median) {
  const Device device(context);
  const Results results{mean, max, median};
  const int largest_team = x.channels_last() ? kWarps / 4 : kWarps;
  with_type(x.dtype, [&](auto type) {
    using T = decltype(type);
    for (int team = 1; team <= largest_team; team *= 2) {
      if (x.pixels() > team * kPerWarp) continue;
      const int64_t blocks = ceil_div(x.n * x.c, kWarps / team);
      return device.launch(pool_in_registers<T>, blocks, kBlock, x, team, results);
    }
    const Slices slices = slice(x);
    Search* searches = device.zeros<Search>(slices.planes);
    SliceTotals* totals = device.scratch<SliceTotals>(slices.planes * slices.count);
    for (int shift = Keys<T>::kBits - 8; shift >= 0; shift -= 8) {
      device.launch(count_digits<T>, slices.blocks(), kThreads, x, slices, shift, searches, totals);
      device.launch(choose_digit<T>, slices.planes, kDigits, slices, shift == 0, searches, totals,
                    results);
    }
  });
}

void median_pool_backward(const Context& context, const Tensor& x, const Tensor& max,
                          const Tensor& median, const Tensor& grad_mean, const Tensor& grad_max,
                          const Tensor& grad_median, const Tensor& grad_x) {
  const Device device(context);
  const Slices slices = slice(x);
  const Results grads{grad_mean, grad_max, grad_median};
  with_type(x.dtype, [&](auto type) {
    const auto run = [&](int phases, int* ties) {
      device.launch(pool_backward<decltype(type)>, slices.blocks(), kThreads, x, slices, max,
                    median, grads, phases, ties, grad_x);
    };
    if (slices.count == 1) return run(kCount | kShare, nullptr);
    int* ties = device.zeros<int>(2 * slices.planes);
    run(kCount, ties);
    run(kShare, ties);
  });
}

}  // namespace usvs::cuda

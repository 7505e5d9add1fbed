// Launches the kernels of median_pool.cuh.
#include "median_pool/median_pool.cuh"
#include "median_pool/median_pool.h"

namespace usvs::cuda {
namespace {

using namespace pooling;

constexpr int kSectorBytes = 32;

// In channels-last a block takes enough planes to use up each sector that it reads, unless that
// would leave multiprocessors idle.
int planes_together(const Device& device, const Tensor& x, int most) {
  int together = x.channels_last() ? lesser(kSectorBytes / size_of(x.dtype), most) : 1;
  while (together > 1 && x.n * x.c / together < device.multiprocessors()) together /= 2;
  return together;
}

Slices slice(const Device& device, const Tensor& x) {
  constexpr int kInBlock = 32 * kThreads;
  const bool sliced = x.pixels() > kInBlock;  // which makes blocks enough
  const int together = sliced && x.channels_last()
                           ? kSectorBytes / size_of(x.dtype)
                           : planes_together(device, x, Slices::kMostTogether);
  return {x.n * x.c, x.pixels(), ceil_div(x.pixels(), kInBlock / together), together};
}

template <class T>
void pool_small_planes(const Device& device, const Tensor& x, const Results& results) {
  int together = planes_together(device, x, kMostInBlock);
  const int members = round_up(ceil_div(x.pixels(), kKeysOfThread), kWarp);
  while (together * members > kMostThreads<T>) together /= 2;
  device.launch(pool_in_registers<T>, ceil_div(x.n * x.c, together), together * members, x,
                together, results);
}

template <class T>
void pool_large_planes(const Device& device, const Tensor& x, const Results& results) {
  const Slices slices = slice(device, x);
  Tally* tallies = device.zeros<Tally>(slices.planes);
  SliceTotals* totals = device.scratch<SliceTotals>(slices.planes * slices.count);
  for (int shift = Keys<T>::kBits - 8; shift >= 0; shift -= 8) {
    device.launch(count_digits<T>, slices.blocks(), kThreads, x, slices, shift, tallies, totals);
    device.launch(choose_digit, slices.planes, kWarp, slices, tallies);
  }
  device.launch(add_slices<T>, slices.planes, kWarp, slices, tallies, totals, results);
}

}  // namespace

void median_pool(const Context& context, const Tensor& x, const Tensor& mean, const Tensor& max,
                 const Tensor& median) {
  const Device device(context);
  const Results results{mean, max, median};
  with_type(x.dtype, [&](auto type) {
    using T = decltype(type);
    const bool small = x.pixels() <= kMostThreads<T> * kKeysOfThread;
    (small ? pool_small_planes<T> : pool_large_planes<T>)(device, x, results);
  });
}

void median_pool_backward(const Context& context, const Tensor& x, const Tensor& max,
                          const Tensor& median, const Tensor& grad_mean, const Tensor& grad_max,
                          const Tensor& grad_median, const Tensor& grad_x) {
  const Device device(context);
  const Slices slices = slice(device, x);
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

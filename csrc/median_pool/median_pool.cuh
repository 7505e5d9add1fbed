// The median by radix select on keys: a value's bits, arranged to sort as unsigned numbers.
//
// The median's key is decided a byte at a time, from a histogram of the keys that begin with the
// bytes decided so far. A plane that fits a block is read once into its registers. Larger planes
// are cut into slices, which are read again for each byte. Floats are only ever added in a fixed
// order.
#pragma once

#include <cstring>

#include "common/cuda.cuh"

namespace usvs::cuda::pooling {

template <class T>
struct Keys {
  using Key = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
  using Bits = std::conditional_t<sizeof(T) == 2, uint16_t, Key>;
  static constexpr int kBits = 8 * sizeof(T);
  static constexpr Key kSign = Key{1} << (kBits - 1), kNaN = kSign | (kSign - 1);  // NaN is highest

  static USVS_DEVICE Key of(T value) {
    Bits bits;
    memcpy(&bits, &value, sizeof(bits));
    const RealOf<T> real = value;
    return real != real ? kNaN : bits ^ (bits & kSign ? kNaN : kSign);
  }

  static USVS_DEVICE T value(Key key) {
    const Bits bits = key ^ (key & kSign ? kSign : kNaN);
    T result;
    memcpy(static_cast<void*>(&result), &bits, sizeof(bits));
    return result;
  }
};

// Planes are numbered through the whole batch, and cells in reading order.
template <class T>
USVS_DEVICE T* plane_of(const Tensor& t, int64_t plane) {
  const int64_t c = take(plane, t.c);
  return t.at<T>(plane, c);
}

USVS_DEVICE int64_t cell_offset(const Tensor& t, int64_t cell) {
  if (t.flat()) return cell * t.pixel_stride();
  const int64_t x = take(cell, t.w);
  return cell * t.sh + x * t.sw;
}

struct Results {
  Tensor mean, max, median;

  template <class T, class Key>
  USVS_DEVICE void write(int64_t plane, RealOf<T> average, Key highest, Key middle) const {
    *plane_of<T>(mean, plane) = T(average);
    *plane_of<T>(max, plane) = Keys<T>::value(highest);
    *plane_of<T>(median, plane) = Keys<T>::value(highest == Keys<T>::kNaN ? highest : middle);
  }
};

constexpr int kDigits = 256;

// Where the median is, among the keys that begin with `prefix`.
struct Search {
  uint64_t prefix;
  int below;  // keys before any of those

  // Takes the next byte from the histogram, and empties that. The whole warp must ask, and all of
  // it has read the search before the one lane that finds the byte writes it.
  USVS_DEVICE void advance(int* counts, int rank) {
    constexpr int kOwn = kDigits / kWarp;
    const Search before = *this;
    int own[kOwn], total = 0;
#pragma unroll
    for (int i = 0; i < kOwn; ++i) {
      total += own[i] = counts[lane() * kOwn + i];
      counts[lane() * kOwn + i] = 0;
    }
    int passed = before.below + sum_through_lane(total) - total;
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kOwn; passed += own[i++]) {
      if (passed <= rank && rank < passed + own[i]) {
        *this = {before.prefix << 8 | (lane() * kOwn + i), passed};
      }
    }
  }
};

constexpr int kKeysOfThread = 16, kMostInBlock = 8;

template <class T>
constexpr int kMostThreads = sizeof(T) == 8 ? 512 : 1024;  // for want of registers

// A block takes `together` neighbouring planes, a power of two, and has a warp or more for each.
// Its threads take turns at them, so that in channels-last they read whole sectors.
template <class T>
__global__ void __launch_bounds__(kMostThreads<T>)
    pool_in_registers(Tensor x, int together, Results results) {
  using Key = typename Keys<T>::Key;
  __shared__ int counts[kMostInBlock][kDigits + 1];
  __shared__ Search searches[kMostInBlock];
  __shared__ RealOf<T> sum_of_warp[kMostInBlock][kWarp];
  __shared__ Key highest_of_warp[kMostInBlock][kWarp];
  const unsigned slot = threadIdx.x % together, member = threadIdx.x / together;
  const unsigned members = blockDim.x / together, cells = x.pixels(), width = x.w;
  const int64_t first = int64_t{blockIdx.x} * together, planes = x.n * x.c;
  const T* source = plane_of<T>(x, lesser(first + slot, planes - 1));

  Key keys[kKeysOfThread], highest = 0;
  RealOf<T> sum = 0;
#pragma unroll
  for (int i = 0; i < kKeysOfThread; ++i) {
    const unsigned place = i * members + member, cell = lesser(place, cells - 1);
    const T value = source[cell / width * x.sh + cell % width * x.sw];
    keys[i] = Keys<T>::of(value);
    highest = greater(highest, keys[i]);
    sum += place < cells ? RealOf<T>(value) : 0;
  }
  for (int i = member; i < kDigits; i += members) counts[slot][i] = 0;
  if (member == 0) searches[slot] = {};
  for (int step = kWarp / 2; step >= together; step /= 2) {
    sum += __shfl_xor_sync(kAllLanes, sum, step);
    highest = greater(highest, __shfl_xor_sync(kAllLanes, highest, step));
  }
  if (lane() < together) sum_of_warp[slot][warp()] = sum, highest_of_warp[slot][warp()] = highest;
  __syncthreads();

#pragma unroll 1
  for (int shift = Keys<T>::kBits - 8; shift >= 0; shift -= 8) {
    const Key start = Key(searches[slot].prefix) << 8;
#pragma unroll
    for (int i = 0; i < kKeysOfThread; ++i) {
      const Key digit = (keys[i] >> shift) - start;
      if (digit < kDigits && i * members + member < cells) atomicAdd(&counts[slot][digit], 1);
    }
    __syncthreads();
    if (warp() < together) searches[warp()].advance(counts[warp()], (cells - 1) / 2);
    __syncthreads();
  }

  if (member > 0 || first + slot >= planes) return;
  for (unsigned i = 1; i < blockDim.x / kWarp; ++i) {
    sum += sum_of_warp[slot][i];
    highest = greater(highest, highest_of_warp[slot][i]);
  }
  results.write<T>(first + slot, sum / cells, highest, Key(searches[slot].prefix));
}

// How blocks share large planes: each takes one slice of `together` neighbouring planes.
struct Slices {
  static constexpr int kMostTogether = 16;
  int64_t planes, cells, count;
  int together;  // a power of two

  USVS_HD int64_t blocks() const { return ceil_div(planes, together) * count; }
  USVS_DEVICE int slot() const { return threadIdx.x % together; }
  USVS_DEVICE int64_t slice() const { return blockIdx.x % count; }
  USVS_DEVICE int64_t first_plane() const { return blockIdx.x / count * together; }
  USVS_DEVICE int64_t plane() const { return lesser(first_plane() + slot(), planes - 1); }
  USVS_DEVICE bool leads() const {
    return int(threadIdx.x) < together && first_plane() + slot() < planes;
  }

  template <class F>
  USVS_DEVICE void for_own_cells(F visit) const {
    if (first_plane() + slot() >= planes) return;
    const int64_t begin = cells * slice() / count, end = cells * (slice() + 1) / count;
    for (int64_t i = begin + threadIdx.x / together; i < end; i += kThreads / together) visit(i);
  }
};

// A sliced plane's search and histogram, all zero at first.
struct Tally {
  Search search;
  int counts[kDigits];
};

struct SliceTotals {
  double sum;
  uint64_t highest;
};

// Counts the byte at `shift` of the keys that begin with the prefix. The first pass fills `totals`.
template <class T>
__global__ void count_digits(Tensor x, Slices slices, int shift, Tally* tallies,
                             SliceTotals* totals) {
  using Key = typename Keys<T>::Key;
  __shared__ int counts[Slices::kMostTogether * kDigits];
  __shared__ SliceTotals of_thread[kThreads];
  for (int i = threadIdx.x; i < slices.together * kDigits; i += kThreads) counts[i] = 0;
  __syncthreads();

  const T* source = plane_of<T>(x, slices.plane());
  const Key prefix = tallies[slices.plane()].search.prefix;
  RealOf<T> sum = 0;
  Key highest = 0;
  int digit = 0, repeats = 0;  // equal digits are added at once, so that ties cost no more
  slices.for_own_cells([&](int64_t cell) {
    const T value = source[cell_offset(x, cell)];
    const Key key = Keys<T>::of(value);
    sum += RealOf<T>(value), highest = greater(highest, key);
    if (key >> shift >> 8 != prefix) return;
    const int next = key >> shift & (kDigits - 1);
    if (next != digit && repeats) atomicAdd(&counts[slices.slot() * kDigits + digit], repeats);
    repeats = next == digit ? repeats + 1 : 1, digit = next;
  });
  if (repeats) atomicAdd(&counts[slices.slot() * kDigits + digit], repeats);
  of_thread[threadIdx.x] = {sum, highest};
  __syncthreads();

  for (int i = threadIdx.x; i < slices.together * kDigits; i += kThreads) {
    if (!counts[i]) continue;
    atomicAdd(&tallies[slices.first_plane() + i / kDigits].counts[i % kDigits], counts[i]);
  }
  if (shift + 8 < Keys<T>::kBits || !slices.leads()) return;
  SliceTotals total{};
  for (int i = threadIdx.x; i < kThreads; i += slices.together) {
    total = {total.sum + of_thread[i].sum, greater(total.highest, of_thread[i].highest)};
  }
  totals[slices.plane() * slices.count + slices.slice()] = total;
}

// One warp for each plane, as for the kernel after it.
static __global__ void choose_digit(Slices slices, Tally* tallies) {
  Tally& tally = tallies[blockIdx.x];
  tally.search.advance(tally.counts, (slices.cells - 1) / 2);
}

template <class T>
__global__ void add_slices(Slices slices, const Tally* tallies, const SliceTotals* totals,
                           Results results) {
  totals += blockIdx.x * slices.count;
  SliceTotals total{};
  for (int64_t i = lane(); i < slices.count; i += kWarp) {
    total = {total.sum + totals[i].sum, greater(total.highest, totals[i].highest)};
  }
  for (int step = kWarp / 2; step > 0; step /= 2) {
    total.highest = greater(total.highest, __shfl_xor_sync(kAllLanes, total.highest, step));
  }
  const double mean = sum_over_warp(total.sum) / slices.cells;
  if (lane() == 0)
    results.write<T>(blockIdx.x, mean, total.highest, tallies[blockIdx.x].search.prefix);
}

enum Phase { kCount = 1, kShare = 2 };

// Counts the cells equal to the max and to the median, then gives each its share. Planes of one
// slice do both at once; others add their counts to `ties` in one launch and share in the next.
template <class T>
__global__ void pool_backward(Tensor x, Slices slices, Tensor max, Tensor median, Results grads,
                              int phases, int* ties, Tensor grad_x) {
  using Real = RealOf<T>;
  __shared__ int counts[2 * Slices::kMostTogether];
  const int64_t plane = slices.plane();
  const auto pooled = [plane](const Tensor& t) { return Real(*plane_of<T>(t, plane)); };
  const T* source = plane_of<T>(x, plane);
  const Real highest = pooled(max), middle = pooled(median);
  int* own = &counts[2 * slices.slot()];
  if (phases & kCount) {
    if (threadIdx.x < 2 * Slices::kMostTogether) counts[threadIdx.x] = 0;
    __syncthreads();
    int maxes = 0, medians = 0;
    slices.for_own_cells([&](int64_t cell) {
      const Real value = source[cell_offset(x, cell)];
      maxes += value == highest, medians += value == middle;
    });
    if (maxes) atomicAdd(own, maxes);
    if (medians) atomicAdd(own + 1, medians);
    __syncthreads();
  }
  if (phases == kCount) {
    for (int i = 0; i < 2 && slices.leads(); ++i) atomicAdd(&ties[2 * plane + i], own[i]);
    return;
  }
  if (phases == kShare) own = &ties[2 * plane];
  const Real of_mean = pooled(grads.mean) / Real(slices.cells);
  const Real of_max = pooled(grads.max) / own[0], of_median = pooled(grads.median) / own[1];
  T* target = plane_of<T>(grad_x, plane);
  slices.for_own_cells([&](int64_t cell) {
    const Real value = source[cell_offset(x, cell)];
    target[cell_offset(grad_x, cell)] =
        T(of_mean + (value == highest ? of_max : 0) + (value == middle ? of_median : 0));
  });
}

}  // namespace usvs::cuda::pooling

// The median by radix select on keys: a value's bits, arranged to sort as unsigned numbers.
//
// A plane that fits a block is read once into the registers of a team of warps, which then decides
// the median's key one bit at a time by counting. Larger planes are cut into slices, and their key
// is decided a byte at a time from histograms. Floats are only ever added in a fixed order.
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

constexpr int kWarps = 16, kBlock = kWarps * kWarp;
constexpr int kStages = 4, kPerStage = 8, kPerWarp = kStages * kPerStage * kWarp;

// Combines a value over a team of warps. The whole block must ask.
template <class V, class F>
USVS_DEVICE V over_team(V value, int team, F combine) {
  __shared__ V of_warp[kWarps];
  for (int step = kWarp / 2; step > 0; step /= 2) {
    value = combine(value, __shfl_xor_sync(kAllLanes, value, step));
  }
  if (team == 1) return value;
  if (lane() == 0) of_warp[warp()] = value;
  __syncthreads();
  const int first = warp() / team * team;
  value = of_warp[first];
  for (int i = 1; i < team; ++i) value = combine(value, of_warp[first + i]);
  __syncthreads();
  return value;
}

// `team` is a power of two. The block's planes pass through shared memory a stage at a time, so
// that global reads follow memory order in either layout.
template <class T>
__global__ void __launch_bounds__(kBlock, 1)
    pool_in_registers(Tensor x, int team, Results results) {
  using Key = typename Keys<T>::Key;
  __shared__ Key staged[kPerStage * kBlock + 2 * kWarps];
  const int together = kWarps / team, members = team * kWarp, cells = x.pixels();
  const int span = kPerStage * members, pitch = span + 2;
  const int64_t first = int64_t{blockIdx.x} * together, planes = x.n * x.c;
  const int own = threadIdx.x / members, member = threadIdx.x % members;
  const int fetched = x.channels_last() ? threadIdx.x % together : own;
  const int fetcher = x.channels_last() ? threadIdx.x / together : member;
  const T* source = plane_of<T>(x, lesser(first + fetched, planes - 1));

  Key keys[kStages][kPerStage], highest = 0;
  RealOf<T> sum = 0;
#pragma unroll
  for (int stage = 0; stage < kStages; ++stage) {
    if (stage * span >= cells) break;
#pragma unroll
    for (int i = 0; i < kPerStage; ++i) {
      const int place = i * members + fetcher, cell = stage * span + place;
      staged[fetched * pitch + place] =
          cell < cells ? Keys<T>::of(source[cell_offset(x, cell)]) : Keys<T>::kNaN;
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < kPerStage; ++i) {
      const int place = i * members + member;
      const Key key = keys[stage][i] = staged[own * pitch + place];
      if (stage * span + place >= cells) continue;
      sum += RealOf<T>(Keys<T>::value(key));
      highest = greater(highest, key);
    }
    __syncthreads();
  }
  const auto add = [](auto a, auto b) { return a + b; };
  sum = over_team(sum, team, add);
  highest = over_team(highest, team, [](Key a, Key b) { return greater(a, b); });

  // The median's key is the highest that has no more than its rank below it.
  Key middle = 0;
#pragma unroll 1
  for (Key bit = Keys<T>::kSign; bit; bit >>= 1) {
    int below = 0;
#pragma unroll
    for (int stage = 0; stage < kStages; ++stage) {
      if (stage * span >= cells) break;
#pragma unroll
      for (int i = 0; i < kPerStage; ++i) below += keys[stage][i] < (middle | bit);
    }
    if (over_team(below, team, add) <= (cells - 1) / 2) middle |= bit;
  }
  if (member == 0 && first + own < planes) {
    results.write<T>(first + own, sum / cells, highest, middle);
  }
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

constexpr int kDigits = 256;

// One plane's search, all zero at first.
struct Search {
  uint64_t prefix;  // the bytes of the median's key that are decided
  int below, counts[kDigits];
};

struct SliceTotals {
  double sum;
  uint64_t highest;
};

// Counts the byte at `shift` of the keys that begin with the prefix. The first pass fills `totals`.
template <class T>
__global__ void count_digits(Tensor x, Slices slices, int shift, Search* searches,
                             SliceTotals* totals) {
  using Key = typename Keys<T>::Key;
  __shared__ int counts[Slices::kMostTogether * kDigits];
  __shared__ SliceTotals of_thread[kThreads];
  for (int i = threadIdx.x; i < slices.together * kDigits; i += kThreads) counts[i] = 0;
  __syncthreads();

  const T* source = plane_of<T>(x, slices.plane());
  const Key prefix = searches[slices.plane()].prefix;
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
    atomicAdd(&searches[slices.first_plane() + i / kDigits].counts[i % kDigits], counts[i]);
  }
  if (shift + 8 < Keys<T>::kBits || !slices.leads()) return;
  SliceTotals total{};
  for (int i = threadIdx.x; i < kThreads; i += slices.together) {
    total = {total.sum + of_thread[i].sum, greater(total.highest, of_thread[i].highest)};
  }
  totals[slices.plane() * slices.count + slices.slice()] = total;
}

// One block of kDigits threads for each plane. The last pass writes the results.
template <class T>
__global__ void choose_digit(Slices slices, bool last, Search* searches, const SliceTotals* totals,
                             Results results) {
  __shared__ int counts[kDigits];
  Search& search = searches[blockIdx.x];
  const int digit = threadIdx.x, rank = (slices.cells - 1) / 2;
  int below = search.below;
  counts[digit] = search.counts[digit];
  search.counts[digit] = 0;
  __syncthreads();
  for (int i = 0; i < digit; ++i) below += counts[i];
  if (rank < below || rank >= below + counts[digit]) return;
  search.prefix = search.prefix << 8 | digit, search.below = below;
  if (!last) return;
  SliceTotals total{};
  for (int64_t i = blockIdx.x * slices.count; i < (blockIdx.x + 1) * slices.count; ++i) {
    total = {total.sum + totals[i].sum, greater(total.highest, totals[i].highest)};
  }
  results.write<T>(blockIdx.x, total.sum / slices.cells, total.highest, search.prefix);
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

// Finds the value of a given rank among finite floats without sorting or moving them.
//
// Each value gets a one-byte key by a rule that never reverses an order. Eight counting passes
// over the keys, at four times the lanes of floats, bisect to the key that holds the rank, and
// the few values with that key are searched again. The keys' scale sets the speed alone: the
// median lies within one mean absolute deviation of the mean, so the 256 keys span that.
#pragma once

#include <algorithm>
#include <limits>

#include "common/parallel.h"
#include "common/simd.h"

namespace usvs::USVS_ISA {

class Selector {
 public:
  explicit Selector(int64_t capacity) : keys_(round_up(capacity, kGroup)), kept_(capacity + 1) {}

  // `centre` is a guess at the answer.
  float select(const float* values, int64_t count, int64_t rank, float centre) {
    // A few rounds settle all but contrived inputs, which the library then takes.
    for (int round = 0; round < 6 && count > kFew; ++round) {
      make_keys(values, count, centre, spread(values, count, centre));
      const Bucket bucket = find_bucket(count, rank);
      rank -= bucket.below;
      if (bucket.size <= greater<int64_t>(kFew, count / 16)) {
        count = keep(values, count, bucket.key);
      } else {
        // A crowded key is mostly one repeated value, as after a ReLU: count it and leave it out.
        const float common = values[first_with(bucket.key)];
        count = keep_unlike(values, count, bucket.key, common);
        const int64_t repeats = bucket.size - count;
        const int64_t lower =
            std::count_if(kept_.get(), kept_.get() + count, [&](float v) { return v < common; });
        if (rank >= lower && rank < lower + repeats) return common;
        if (rank >= lower) rank -= repeats;
      }
      values = kept_.get();
      centre = values[count / 2];
    }
    if (count <= kFew) return select_among_few(values, count, rank);
    std::nth_element(kept_.get(), kept_.get() + rank, kept_.get() + count);
    return kept_[rank];
  }

 private:
  static constexpr int kFew = 16;
  static constexpr int kGroup = 4 * kBytes;  // keys are padded to a multiple of this
  static constexpr float kInfinity = std::numeric_limits<float>::infinity();

  struct Bucket {
    int8_t key;
    int64_t below, size;
  };

  // The mean distance from `centre` in a sample.
  static float spread(const float* values, int64_t count, float centre) {
    constexpr int kSamples = 8;
    Floats total{};
    for (int i = 0; i < kSamples; ++i) {
      const Floats difference = load(values + (count - kLanes) * i / (kSamples - 1)) - centre;
      total += Floats(Ints(difference) & 0x7fffffff);
    }
    return sum_lanes(total) / (kSamples * kLanes);
  }

  // Adding a large constant rounds a float to a multiple of a power of two and leaves that
  // multiple in its low bits. With no product in it, this is as fast on denormals.
  void make_keys(const float* values, int64_t count, float centre, float spread) {
    // By way of a double, as a denormal float's own exponent says nothing of its size.
    const int32_t power = (bit_cast<int64_t>(double{spread}) >> 52 & 0x7ff) - 1023;
    const int32_t exponent = std::clamp(power + 127 + 17, 1, 253);
    const int32_t zero = exponent << 23 | 1 << 22;
    const float shift = bit_cast<float>(zero);
    const auto key = [&](Floats v) { return greater(Ints((v - centre) + shift), Ints{}) - zero; };
    int8_t* keys = keys_.get();
    int64_t i = 0;
    for (; i + kBytes <= count; i += kBytes) {
      const auto part = [&](int j) { return key(load(values + i + j * kLanes)); };
      store(keys + i, narrow(part(0), part(1), part(2), part(3)));
    }
    for (; i < round_up(count, kGroup); i += kBytes) {
      const auto part = [&](int j) {
        const int64_t at = lesser(i + j * kLanes, count);
        return key(load_some(values + at, count - at, kInfinity));
      };
      store(keys + i, narrow(part(0), part(1), part(2), part(3)));
    }
  }

  // Padding has the highest key, so it is never counted.
  int64_t count_below(int64_t count, int8_t limit) const {
    const int8_t* keys = keys_.get();
    int64_t total = 0;
    for (int64_t i = 0; i < count;) {
      Vec<uint8_t> tallies[4] = {};
      for (const int64_t end = lesser<int64_t>(count, i + 63 * kGroup); i < end; i += kGroup) {
        USVS_UNROLL
        for (int j = 0; j < 4; ++j) tallies[j] -= Vec<uint8_t>(load(keys + i + j * kBytes) < limit);
      }
      total += sum_bytes(Bytes((tallies[0] + tallies[1]) + (tallies[2] + tallies[3])));
    }
    return total;
  }

  Bucket find_bucket(int64_t count, int64_t rank) const {
    int64_t key = -128, below = 0, through = count;
    for (int step = 128; step > 0; step /= 2) {
      const int64_t found = count_below(count, key + step);
      const int64_t higher = -int64_t{found <= rank};  // a mask: this branch can't be predicted
      key += step & higher;
      below += (found - below) & higher;
      through += (found - through) & ~higher;
    }
    return {int8_t(key), below, through - below};
  }

  uint64_t matches(int64_t at, int8_t key) const { return lane_bits(load(&keys_[at]) == key); }

  int64_t first_with(int8_t key) const {
    int64_t i = 0;
    while (!matches(i, key)) i += kBytes;
    return i + __builtin_ctzll(matches(i, key));
  }

  // Gathers the values that `chosen(i)` marks among the 64 from i on. They may come from kept_.
  template <class F>
  int64_t gather(const float* values, int64_t count, F chosen) {
    float* kept = kept_.get();
    for (int64_t i = 0; i < count; i += 64) {
      const uint64_t real = count - i < 64 ? (uint64_t{1} << (count - i)) - 1 : ~uint64_t{0};
      for_each_bit(chosen(i) & real, [&](int j) { *kept++ = values[i + j]; });
    }
    return kept - kept_.get();
  }

  uint64_t matches64(int64_t at, int8_t key) const {
    uint64_t bits = 0;
    USVS_UNROLL
    for (int j = 0; j < 64; j += kBytes) bits |= matches(at + j, key) << j;
    return bits;
  }

  int64_t keep(const float* values, int64_t count, int8_t key) {
    return gather(values, count, [&](int64_t i) { return matches64(i, key); });
  }

  int64_t keep_unlike(const float* values, int64_t count, int8_t key, float common) {
    return gather(values, count, [&](int64_t i) {
      uint64_t unlike = 0;
      if (i + 64 <= count) {
        USVS_UNROLL
        for (int j = 0; j < 64; j += kLanes)
          unlike |= lane_bits(load(values + i + j) != common) << j;
      } else {
        for (int j = 0; i + j < count; ++j) unlike |= uint64_t{values[i + j] != common} << j;
      }
      return matches64(i, key) & unlike;
    });
  }

  // The answer is the largest value that has at most `rank` others below it.
  static float select_among_few(const float* values, int64_t count, int64_t rank) {
    float padded[kFew];
    for (int i = 0; i < kFew; ++i) padded[i] = values[lesser<int64_t>(i, count - 1)];
    Floats best = splat(-kInfinity);
    for (int j = 0; j < count; j += kLanes) {
      const Floats candidates = load(padded + j);
      Ints below{};
      for (int i = 0; i < count; ++i) below -= values[i] < candidates;
      best = below <= int32_t(rank) ? greater(best, candidates) : best;
    }
    return max_lane(best);
  }

  Buffer<int8_t> keys_;
  Buffer<float> kept_;
};

}  // namespace usvs::USVS_ISA

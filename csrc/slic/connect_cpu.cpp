// Connected pieces by union-find over runs, not pixels. One bit a pixel marks where runs start,
// and counting those bits numbers the runs in reading order. A parent is always an earlier run,
// so a piece's root is its first run, and one pass in order resolves every chain.
#include "slic/connect.h"

#include <algorithm>

#include "common/runs.h"

namespace usvs::USVS_ISA {
namespace {

using namespace slic_math;

// 64 pixels of a row.
struct Word {
  uint64_t starts;
  int32_t runs_before;

  int32_t run_at(int bit) const {
    return runs_before + __builtin_popcountll(starts << (63 - bit)) - 1;
  }
};

int32_t find_root(int32_t* parents, int32_t run) {
  while (parents[run] != run) run = parents[run] = parents[parents[run]];
  return run;
}

// Joins the runs of row y with those of the same cell above them.
void link_row(const int32_t* row, int width, const Word* words, int pitch, int32_t* parents) {
  for (int x = 0; x < width; x += 64, ++words) {
    const Word here = words[0], above = words[-pitch];
    const uint64_t same = ~differences(row + x, row + x - width, width - x);
    for_each_bit((here.starts | above.starts) & same, [&](int bit) {
      const int32_t run = here.run_at(bit), upper = find_root(parents, above.run_at(bit));
      const int32_t lower = find_root(parents, run);
      parents[greater(lower, upper)] = lesser(lower, upper);
    });
  }
}

}  // namespace

void connect(const Context& context, const Grid& grid, const Point* centres, int32_t* labels) {
  const int height = grid.height, width = grid.width, pitch = ceil_div(width, 64);
  const auto row = [&](int64_t y) { return labels + y * width; };
  const auto for_bands = [&](auto body) { parallel_for(context, height, width, body); };
  if (grid.min_size == 0) {
    return for_bands([&](int begin, int end) {
      for (int32_t* label = row(begin); label < row(end); ++label) *label += grid.first_label;
    });
  }

  const Buffer<Word> words(int64_t{height} * pitch);
  for_bands([&](int begin, int end) {
    for (int y = begin; y < end; ++y) {
      for (int i = 0; i < pitch; ++i)
        words[y * pitch + i].starts = run_starts(row(y), 64 * i, width);
    }
  });
  int32_t runs = 0;
  for (int i = 0; i < height * pitch; ++i) {
    words[i].runs_before = runs;
    runs += __builtin_popcountll(words[i].starts);
  }
  const auto first_run = [&](int y) { return y < height ? words[y * pitch].runs_before : runs; };

  // `values` holds a root's size, and later every run's label.
  const Buffer<int32_t> parents(runs), firsts(runs + 1), values(runs);
  const Buffer<bool> seams(height);
  const auto link = [&](int y) {
    link_row(row(y), width, &words[y * pitch], pitch, parents.get());
  };
  for_bands([&](int begin, int end) {
    for (int y = begin; y < end; ++y) {
      int32_t run = first_run(y);
      for (int i = 0; i < pitch; ++i) {
        for_each_bit(words[y * pitch + i].starts, [&](int bit) {
          parents[run] = run, values[run] = 0, firsts[run++] = y * width + 64 * i + bit;
        });
      }
      seams[y] = y == begin;
      if (!seams[y]) link(y);
    }
  });
  firsts[runs] = height * width;
  for (int y = 1; y < height; ++y) {
    if (seams[y]) link(y);
  }

  const Buffer<int32_t> roots(runs + 1);
  int32_t pieces = 0;
  for (int32_t run = 0; run < runs; ++run) {
    const int32_t root = parents[run] = parents[parents[run]];
    values[root] += firsts[run + 1] - firsts[run];
    roots[pieces] = run, pieces += root == run;
  }

  const Buffer<uint64_t> merges(runs);
  for (int32_t i = 0; i < pieces; ++i) merges[roots[i]] = kNoMerge;
  const auto is_small = [&](int32_t run) { return values[parents[run]] < grid.min_size; };
  const auto offer = [&](int32_t run, int32_t large) {
    const int32_t own = labels[firsts[run]], other = labels[firsts[large]];
    if (own == kOutside || other == kOutside) return;
    const uint64_t key = merge_key(centres[own], centres[other], parents[large]);
    uint64_t& best = merges[parents[run]];
    uint64_t seen = __atomic_load_n(&best, __ATOMIC_RELAXED);
    while (key < seen && !__atomic_compare_exchange_n(&best, &seen, key, true, __ATOMIC_RELAXED,
                                                      __ATOMIC_RELAXED)) {
    }
  };
  for_bands([&](int begin, int end) {
    for (int y = begin; y < end; ++y) {
      for (int32_t run = first_run(y), stop = first_run(y + 1); run + 1 < stop; run += 63) {
        const int count = lesser(64, stop - run);
        uint64_t small = 0;
        for (int i = 0; i < count; ++i) small |= uint64_t{is_small(run + i)} << i;
        const uint64_t pairs = ~uint64_t{0} >> (65 - count);
        for_each_bit(small & ~(small >> 1) & pairs, [&](int i) { offer(run + i, run + i + 1); });
        for_each_bit(~small & small >> 1 & pairs, [&](int i) { offer(run + i + 1, run + i); });
      }
    }
  });

  // Pieces that stay are numbered first. One that joins a small piece comes after it in order.
  const auto joined_run = [&](int32_t root) -> int32_t {
    if (values[root] >= grid.min_size || labels[firsts[root]] == kOutside) return root;
    if (merges[root] != kNoMerge) return int32_t(merges[root]);
    const int y = firsts[root] / width, x = firsts[root] % width;
    const int step = fallback_step(grid, labels + firsts[root], x, y);
    return step == width ? words[(y - 1) * pitch + x / 64].run_at(x % 64) : root - step;
  };
  int32_t next_label = grid.first_label, merged = 0;
  for (int32_t i = 0; i < pieces; ++i) {
    const int32_t root = roots[i], other = parents[joined_run(root)];
    if (other != root) {
      merges[root] = other, roots[merged++] = root;
    } else {
      values[root] = labels[firsts[root]] == kOutside ? grid.first_label - 1 : next_label++;
    }
  }
  for (int32_t i = 0; i < merged; ++i) values[roots[i]] = values[merges[roots[i]]];

  for_bands([&](int begin, int end) {
    constexpr int kBurst = greater(16, kLanes);  // most runs are no longer; the next overwrites
    const int32_t limit = end * width;
    for (int32_t run = first_run(begin), last = first_run(end); run < last; ++run) {
      const int32_t label = values[parents[run]], stop = firsts[run + 1];
      int32_t at = firsts[run];
      for (; at < stop && at + kBurst <= limit; at += kBurst) {
        for (int i = 0; i < kBurst; i += kLanes) store(labels + at + i, splat(label));
      }
      for (; at < stop; ++at) labels[at] = label;
    }
  });
}

}  // namespace usvs::USVS_ISA

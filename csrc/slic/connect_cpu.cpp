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

void connect(const Context& context, const Grid& grid, const Lab* lab, const Point* centres,
             int32_t* labels) {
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

  for (int32_t run = 0; run < runs; ++run) {
    parents[run] = parents[parents[run]];
    values[parents[run]] += firsts[run + 1] - firsts[run];
  }
  int32_t next_label = grid.first_label;
  const auto root_label = [&](int32_t run, int y) {
    const int32_t first = firsts[run], x = first - y * width;
    if (labels[first] == kOutside) return grid.first_label - 1;
    if (values[run] >= grid.min_size) return next_label++;
    const int step = merge_step(grid, labels, centres, lab[first], x, y);
    if (step == 0) return next_label++;
    const int32_t other = step == width ? words[(y - 1) * pitch + x / 64].run_at(x % 64) : run - 1;
    return values[parents[other]];
  };
  for (int y = 0; y < height; ++y) {
    for (int32_t run = first_run(y), end = first_run(y + 1); run < end; run += 64) {
      uint64_t roots = 0;
      for (int i = 0; i < lesser(64, end - run); ++i) {
        roots |= uint64_t{parents[run + i] == run + i} << i;
      }
      for_each_bit(roots, [&](int i) { values[run + i] = root_label(run + i, y); });
    }
  }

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

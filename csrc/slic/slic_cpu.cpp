// SLIC's rounds on the CPU (slic.h has the method). A thread takes whole rows of cells. Within
// a cell, a vector of pixels from each of several rows meets the nine centres in registers.
// A row of cells keeps its own sums for the three rows of centres that it can reach, so that
// threads share nothing.
#include <algorithm>

#include "slic/connect.h"

namespace usvs::USVS_ISA {
namespace {

using namespace slic_math;

constexpr LabTables kTables = make_lab_tables();

// Colour sums fit 32 bits: a centre meets at most 8 rows of 65535 pixels from one row of cells.
struct Partial {
  Vec<uint32_t, 4> color;  // l, a, b, count
  Vec<int64_t, 2> place;
};

class Clustering {
 public:
  Clustering(const Context& context, const Grid& grid)
      : context_(context),
        grid_(grid),
        pitch_(grid.width),
        lab_(pitch_ * grid.height + kLanes),
        positions_(grid.width + kLanes),
        lefts_(grid.columns + 1),
        centres_(grid.cells()),
        partials_(3 * int64_t{grid.cells()}) {
    for (int x = 0; x < grid.width + kLanes; ++x) positions_[x] = uint16_t(grid.position(x));
    for (int column = 0; column <= grid.columns; ++column) lefts_[column] = grid.left(column);
    std::fill_n(&lab_[pitch_ * grid.height], kLanes, 0);
  }

  void run(const Tensor& image, const Tensor& mask, int32_t* labels) {
    for_cell_rows([&](int row) {
      for (int y = grid_.top(row); y < grid_.top(row + 1); ++y) convert(image, mask, y);
      for (int column = 0; column < grid_.columns; ++column) {
        centres_[row * grid_.columns + column] = seed(grid_, lab_.get(), pitch_, row, column);
      }
    });
    for (int round = 0; round + 1 < grid_.rounds; ++round) {
      for_cell_rows([&](int row) { accumulate(row, round, labels); });
      for_cell_rows([&](int row) { move_centres(row); });
    }
    for_cell_rows([&](int row) { assign(row, 0, 1, labels); });
    connect(context_, grid_, centres_.get(), labels);
  }

 private:
  static constexpr int kRows = 4;  // of pixels met at once

  template <class F>
  void for_cell_rows(F body) const {
    const int64_t cost = int64_t{grid_.height} * grid_.width / grid_.rows;
    parallel_for(context_, grid_.rows, cost, [&](int begin, int end) {
      for (int row = begin; row < end; ++row) body(row);
    });
  }

  void convert(const Tensor& image, const Tensor& mask, int y) const {
    const uint8_t* pixel = image.at<uint8_t>(0, 0, y);
    Lab* lab = &lab_[y * pitch_];
    const int64_t channel_step = image.c == 1 ? 0 : image.sc, step = image.sw, width = grid_.width;
    for (int64_t x = 0; x < width; ++x) lab[x] = read_lab(kTables, pixel + x * step, channel_step);
    for (int64_t x = 0; mask.data && x < width; ++x) lab[x] *= *mask.at<uint8_t>(0, 0, y, x) != 0;
  }

  // distance_key() for `Rows` vectors of pixels from (x, y) down. Writes the winning slots.
  template <int Rows>
  USVS_INLINE void nearest(const Point* const* candidates, int x, int y, int step,
                           const uint32_t* heights, Ints* slots) const {
    Shorts la[Rows], b[Rows], uv[Rows];
    Ints best[Rows];
    USVS_UNROLL
    for (int i = 0; i < Rows; ++i) {
      const Vec<uint32_t> color = load(&lab_[(y + i * step) * pitch_ + x]);
      la[i] = Shorts((color & 1023) << 2 | (color & 1023 << 10) << 8);
      b[i] = Shorts(color >> 18 & 1023 << 2);
      uv[i] = Shorts(load(&positions_[x]) | heights[i]);
      best[i] = splat(INT32_MAX);
    }
    for (int slot = 0; slot < kSlots; ++slot) {
      int32_t pairs[3];
      std::memcpy(pairs, candidates[slot], sizeof(pairs));
      const auto apart = [&](Shorts p, int pair) {
        return square_pairs(Shorts(Vec<uint16_t>(p) - Vec<uint16_t>(splat(pairs[pair]))));
      };
      USVS_UNROLL
      for (int i = 0; i < Rows; ++i) {
        const Ints distance = apart(la[i], 0) + apart(b[i], 1) + apart(uv[i], 2);
        best[i] = lesser(best[i], (distance & ~kSlotMask) | slot);
      }
    }
    USVS_UNROLL
    for (int i = 0; i < Rows; ++i) slots[i] = best[i] & kSlotMask;
  }

  // Writes the nearest centre's number for each pixel of the chosen rows. Lanes past a cell's edge
  // are written too, and then overwritten by the next cell's.
  void assign(int row, int phase, int step, int32_t* labels) const {
    const int top = grid_.top(row) + phase, bottom = grid_.top(row + 1);
    for (int y = top; y < bottom; y += kRows * step) {
      const int rows = lesser<int>(kRows, ceil_div(bottom - y, step));
      rows == 4   ? assign_rows<4>(row, y, step, labels)
      : rows == 3 ? assign_rows<3>(row, y, step, labels)
      : rows == 2 ? assign_rows<2>(row, y, step, labels)
                  : assign_rows<1>(row, y, step, labels);
    }
  }

  template <int Rows>
  void assign_rows(int row, int y, int step, int32_t* __restrict labels) const {
    const Point*
        lines[3];  // of centres. The cell's own stands in for a missing one, and wins the tie.
    uint32_t heights[Rows];
    for (int i = 0; i < 3; ++i) {
      lines[i] = &centres_[std::clamp(row + i - 1, 0, grid_.rows - 1) * grid_.columns];
    }
    for (int i = 0; i < Rows; ++i) heights[i] = uint32_t(grid_.position(y + i * step)) << 16;
    for (int column = 0; column < grid_.columns; ++column) {
      const Point* candidates[kSlots];
      USVS_UNROLL
      for (int slot = 0; slot < kSlots; ++slot) {
        const int r = slot_row(slot), c = column + slot_column(slot);
        candidates[slot] = grid_.has(row + r, c) ? lines[r + 1] + c : lines[1] + column;
      }
      for (int x = lefts_[column], right = lefts_[column + 1]; x < right; x += kLanes) {
        Ints slots[Rows];
        nearest<Rows>(candidates, x, y, step, heights, slots);
        USVS_UNROLL
        for (int i = 0; i < Rows; ++i) {
          const int64_t at = (y + i * step) * pitch_ + x;
          const Ints cells = slot_offsets(slots[i]) + (row * grid_.columns + column);
          store_some(labels + at, load(&lab_[at]) != 0 ? cells : splat(kOutside), grid_.width - x);
        }
      }
    }
  }

  // How far each slot's centre is from the middle one's in the grid.
  USVS_INLINE Ints slot_offsets(Ints slots) const {
    const Ints place = slots + (slots < 5 ? splat(4) : splat(-5));
    const Ints row_step = splat(grid_.columns - 3);
    return place - 4 + (place > 5 ? row_step : Ints{}) - (place < 3 ? row_step : Ints{});
  }

  // The labels of the rows that a round looks at serve as its scratch.
  void accumulate(int row, int round, int32_t* labels) const {
    const int phase = grid_.row_phase(round), step = grid_.row_step(), width = grid_.width;
    assign(row, phase, step, labels);
    Partial* own = &partials_[3 * int64_t{row} * grid_.columns];
    std::fill_n(own, 3 * grid_.columns, Partial{});
    const int first_cell = (row - 1) * grid_.columns, quarter = width / 4;
    for (int y = grid_.top(row) + phase, bottom = grid_.top(row + 1); y < bottom; y += step) {
      const Lab* lab = &lab_[y * pitch_];
      const int32_t* cells = labels + y * pitch_;
      using Place = Vec<int64_t, 2>;
      const auto add = [=](int64_t x, Place place) {
        if (cells[x] == kOutside) return;
        Partial& sums = own[cells[x] - first_cell];
        sums.color += (Vec<uint32_t, 4>{} + lab[x]) >> Vec<uint32_t, 4>{0, 10, 20, 30} & 1023;
        sums.place += place;
      };
      // Neighbours add to the same sums, so four stretches take turns to keep from waiting.
      Place place{0, y};
      for (int64_t x = 0; x < quarter; ++x, place += Place{1, 0}) {
        USVS_UNROLL
        for (int i = 0; i < 4; ++i) add(x + i * quarter, place + Place{i * quarter, 0});
      }
      for (int x = 4 * quarter; x < width; ++x) add(x, Place{x, y});
    }
  }

  void move_centres(int row) const {
    for (int column = 0; column < grid_.columns; ++column) {
      Sums sums{};
      for (int from = greater(row - 1, 0); from < lesser(row + 2, grid_.rows); ++from) {
        const Partial& p = partials_[(3 * int64_t{from} + 1 + row - from) * grid_.columns + column];
        sums.l += p.color[0], sums.a += p.color[1], sums.b += p.color[2], sums.count += p.color[3];
        sums.x += p.place[0], sums.y += p.place[1];
      }
      move_centre(grid_, sums, row, column, centres_[row * grid_.columns + column]);
    }
  }

  const Context& context_;
  const Grid grid_;
  const int64_t pitch_;
  const Buffer<Lab> lab_;
  const Buffer<uint32_t> positions_;
  const Buffer<int> lefts_;
  const Buffer<Point> centres_;
  const Buffer<Partial> partials_;
};

}  // namespace

void slic(const Context& context, const Tensor& images, const Tensor& mask,
          const SlicSettings& settings, const Tensor& labels) {
  const Grid grid{settings, int(images.h), int(images.w)};
  // Threads take whole pictures when there are enough, and else share each one.
  const Context alone;
  const bool by_picture = images.n >= 4 * context.threads;
  parallel_for(by_picture ? context : alone, images.n, images.pixels(), [&](int begin, int end) {
    Clustering clustering(by_picture ? alone : context, grid);
    for (int n = begin; n < end; ++n) {
      const Tensor inside = mask.data ? mask.channels(n, 0, 1) : mask;
      clustering.run(images.channels(n, 0, images.c), inside, labels.at<int32_t>(n));
    }
  });
}

}  // namespace usvs::USVS_ISA

// SLIC superpixels: what the CPU and CUDA kernels share. It is all integer arithmetic, and every
// choice has a fixed tie-break, so the labels depend on neither the device nor the thread count.
//
// 1. The picture is cut into a grid of cells with one centre each.
// 2. In each round a pixel picks the nearest centre of the 3x3 cells around its own, and centres
//    move to the mean of their pixels. All rounds but the last look at a few rows of each cell.
// 3. Each 4-connected piece is named by its first pixel in reading order. A small piece joins the
//    large one, of those directly to its left or right, whose centre is nearest its own in colour.
//    If there is none, it joins the piece before its first pixel. The rest are numbered in order.
#pragma once

#include "slic/lab.h"

namespace usvs {

struct SlicSettings {
  int rows, columns;  // of the grid; at most the picture's height and width
  int64_t scale;      // sixteenths of a Lab unit for each pixel of distance, times 2^16
  int rounds;
  int min_size;  // pixels; 0 leaves pieces as they are and labels them by cell
  int first_label;
};

namespace signature {

// images is uint8 (N, 3 or 1, H, W), mask absent or uint8 (N, 1, H, W), and labels contiguous
// int32 (N, 1, H, W). Pixels outside the mask get first_label - 1. CUDA takes no mask, and no
// min_size of 0.
using slic = void(const Context&, const Tensor& images, const Tensor& mask, const SlicSettings&,
                  const Tensor& labels);

}  // namespace signature

namespace slic_math {

constexpr int kOutside = -1;
constexpr int kSlots = 9;  // the candidates, in reading order from the middle one, which wins ties
constexpr int kSlotMask = 15;

USVS_HD int slot_row(int slot) { return (slot + 4) % kSlots / 3 - 1; }
USVS_HD int slot_column(int slot) { return (slot + 4) % kSlots % 3 - 1; }

// A point in sixteenths of a Lab unit. Positions wrap around; only their differences are used,
// and the bound on `scale` keeps those within 16 bits.
struct alignas(4) Point {
  int16_t l, a, b, unused, u, v;
};

// What a centre's pixels add up to.
struct Sums {
  int64_t l, a, b, count, x, y;
};

struct Grid : SlicSettings {
  int height, width;

  USVS_HD int cells() const { return rows * columns; }
  USVS_HD int top(int row) const { return ceil_div(int64_t{row} * height, rows); }
  USVS_HD int left(int column) const { return ceil_div(int64_t{column} * width, columns); }
  USVS_HD int row_of(int y) const { return int64_t{y} * rows / height; }
  USVS_HD int column_of(int x) const { return int64_t{x} * columns / width; }
  USVS_HD int16_t position(int pixel) const { return int16_t(pixel * scale >> 16); }

  USVS_HD bool has(int row, int column) const {
    return row >= 0 && row < rows && column >= 0 && column < columns;
  }

  // An early round looks at every row_step()-th row of a cell: about three, or six of a tall one.
  USVS_HD int row_step() const {
    const int tallest = ceil_div(height, rows);
    return greater<int>(lesser<int>(ceil_div(tallest, 4), 6), ceil_div(tallest, 8));
  }

  // The first of those rows, counted from the cell's top. It changes from round to round.
  USVS_HD int row_phase(int round) const {
    const int step = row_step();
    return (uint32_t(round) * 40503u + 32768u) % 65536u * uint32_t(step) >> 16;
  }

  USVS_HD Point point(Lab color, int x, int y) const {
    const auto part = [color](int i) { return int16_t(4 * lab_part(color, i)); };
    return {part(0), part(1), part(2), 0, position(x), position(y)};
  }
};

// The smallest key is that of the nearest centre, and its low bits are that centre's slot.
USVS_HD int32_t distance_key(const Point& p, const Point& centre, int slot) {
  const int l = p.l - centre.l, a = p.a - centre.a, b = p.b - centre.b;
  const int u = int16_t(p.u - centre.u), v = int16_t(p.v - centre.v);
  return ((l * l + a * a + b * b + u * u + v * v) & ~kSlotMask) | slot;
}

// The middle of a cell, moved to the smoothest pixel of its 3x3 if the cell has room for that.
USVS_HD Point seed(const Grid& grid, const Lab* lab, int64_t pitch, int row, int column) {
  const int top = grid.top(row), bottom = grid.top(row + 1);
  const int left = grid.left(column), right = grid.left(column + 1);
  const int middle_x = (left + right - 1) / 2, middle_y = (top + bottom - 1) / 2;
  int best_x = middle_x, best_y = middle_y, least = INT32_MAX;
  for (int slot = 0; slot < kSlots && bottom - top >= 5 && right - left >= 5; ++slot) {
    const int x = middle_x + slot_column(slot), y = middle_y + slot_row(slot);
    const Lab* p = lab + y * pitch + x;
    const int gradient = lab_distance(p[-1], p[1]) + lab_distance(p[-pitch], p[pitch]);
    if (*p && gradient < least) least = gradient, best_x = x, best_y = y;
  }
  return grid.point(lab[best_y * pitch + best_x], best_x, best_y);
}

// Moves a centre to the mean of its pixels, if it has any.
USVS_HD void move_centre(const Grid& grid, const Sums& sums, int row, int column, Point& centre) {
  if (sums.count == 0) return;
  const int64_t inverse = (int64_t{1} << 40) / sums.count;
  const auto color = [inverse](int64_t sum) {
    return int16_t((sum * inverse + (1ll << 37)) >> 38);
  };
  const auto place = [&](int64_t sum, int64_t origin) {
    const int64_t fine = origin * 256 + ((sum - origin * sums.count) * inverse >> 32);
    return int16_t(fine * grid.scale >> 24);
  };
  centre = {color(sums.l),
            color(sums.a),
            color(sums.b),
            0,
            place(sums.x, grid.left(column)),
            place(sums.y, grid.top(row))};
}

// A small piece joins the large one with the lowest key. The low half is that piece's name.
USVS_HD uint64_t merge_key(const Point& own, const Point& other, int32_t name) {
  const int l = own.l - other.l, a = own.a - other.a, b = own.b - other.b;
  return uint64_t(l * l + a * a + b * b) << 32 | name;
}
constexpr uint64_t kNoMerge = ~uint64_t{0};

// The step back from a small piece's first pixel to the piece that it joins for want of a large
// one: to the left, or else up. It is 0 if neither is there.
USVS_HD int fallback_step(const Grid& grid, const int32_t* cell, int x, int y) {
  if (x > 0 && cell[-1] != kOutside) return 1;
  return y > 0 && cell[-grid.width] != kOutside ? grid.width : 0;
}

}  // namespace slic_math
}  // namespace usvs

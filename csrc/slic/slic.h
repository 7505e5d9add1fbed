// SLIC superpixels: what the CPU and CUDA kernels share. It is all integer arithmetic, and every
// choice has a fixed tie-break, so the labels depend on neither the device nor the thread count.
//
// 1. The picture is cut into a grid of cells with one centre each.
// 2. In each round a pixel picks the nearest centre of the 3x3 cells around its own, and centres
//    move to the mean of their pixels. All rounds but the last look at a few rows of each cell.
// 3. Each 4-connected piece is named by its first pixel in reading order. A small piece joins
//    the piece above or to the left of that pixel, and the rest are numbered in that order.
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

// Which neighbour of its first pixel, at (x, y), a small piece joins: the one whose centre is
// nearer to that pixel in colour. Gives the step back to it in `cells`, or 0 if there is none.
USVS_HD int merge_step(const Grid& grid, const int32_t* cells, const Point* centres, Lab color,
                       int x, int y) {
  const int32_t* here = cells + int64_t{y} * grid.width + x;
  const int32_t left = x > 0 ? here[-1] : kOutside, above = y > 0 ? here[-grid.width] : kOutside;
  if (left == kOutside) return above == kOutside ? 0 : grid.width;
  if (above == kOutside) return 1;
  const auto difference = [&](const Point& centre) {
    Point p = grid.point(color, 0, 0);
    p.u = centre.u, p.v = centre.v;
    return distance_key(p, centre, 0);
  };
  return difference(centres[above]) < difference(centres[left]) ? grid.width : 1;
}

}  // namespace slic_math
}  // namespace usvs

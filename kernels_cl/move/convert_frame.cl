// From a frame to a network's input, by the arithmetic of ops/frame_arithmetic.hpp. An item makes one pixel. It works
// out its own weights, so a crop that moves with every frame needs no new table.
//
//   YUV  Whether the second and third components are chroma, with filters of their own.

#include "base/common.h"

#define WEIGHT_BITS 14
#define VALUE_BITS 7
#define FACTOR_BITS 13

// As AreaFilter.
typedef struct {
  index_t start, step;
  Divisor width, cell;
  index_t first, last;
} Filter;

typedef struct {
  index_t begin, end;
} Range;

typedef struct {
  index_t factors[3], offset, fill;
} Channel;

typedef struct {
  Filter down[2], across[2];
  Range rows, columns;  // The picture's, inside the border.
  Channel channels[3];
} Task;

// One output's window, and the cells under it.
typedef struct {
  int begin, first, last;
} Span;

INLINE Span span_of(Filter filter, index_t output) {
  const index_t begin = filter.start + output * filter.step;
  const Span span = {begin, max(quotient(max(begin, (index_t)0), filter.cell), filter.first),
                     min(quotient(begin + filter.width.value - 1, filter.cell), filter.last)};
  return span;
}

// The total of the weights up to and with cell `k`.
INLINE int total_to(Filter filter, Span span, int k) {
  if (k == span.last) return 1 << WEIGHT_BITS;
  return quotient((((k + 1) * filter.cell.value - span.begin) << WEIGHT_BITS) + filter.width.value / 2, filter.width);
}

INLINE int rounded(int sum, int bits) { return (sum + (1 << (bits - 1))) >> bits; }

typedef struct {
  global const uchar* data;
  Image image;
} Component;

// Filters `count` components that share their weights. `values` start at 0.
INLINE void resample(int* values, const Component* x, int count, Filter down, Filter across, index_t h, index_t w) {
  const Span rows = span_of(down, h), columns = span_of(across, w);
  for (int column = columns.first, left = 0; column <= columns.last; ++column) {
    int sums[3] = {0, 0, 0};
    for (int row = rows.first, above = 0; row <= rows.last; ++row) {
      const int weight = total_to(down, rows, row) - above;
      above += weight;
      FOR(k, count) sums[k] += weight * x[k].data[image_at(x[k].image, 0, row, column, 0)];
    }
    const int weight = total_to(across, columns, column) - left;
    left += weight;
    FOR(k, count) values[k] += weight * rounded(sums[k], WEIGHT_BITS - VALUE_BITS);
  }
  FOR(k, count) values[k] = rounded(values[k], WEIGHT_BITS);
}

// The grid runs over the output's columns and rows, as they lie before the turn. `table` has 256 elements a channel.
KERNEL convert_frame(Grid grid, Task task, global const element_t* restrict table, global const uchar* x0, Image image0,
                     global const uchar* x1, Image image1, global const uchar* x2, Image image2, global element_t* y,
                     Image y_image) {
  if (get_global_id(0) >= grid.count) return;
  const Point point = unravel(grid, get_global_id(0));
  const index_t h = point.at[1], w = point.at[0];
  const bool inside = task.rows.begin <= h && h < task.rows.end && task.columns.begin <= w && w < task.columns.end;

  int values[3] = {0, 0, 0};
  if (inside) {
    const Component x[3] = {{x0, image0}, {x1, image1}, {x2, image2}};
    const index_t row = h - task.rows.begin, column = w - task.columns.begin;
    resample(values, x, YUV ? 1 : 3, task.down[0], task.across[0], row, column);
    if (YUV) resample(values + 1, x + 1, 2, task.down[1], task.across[1], row, column);
  }
  FOR(c, 3) {
    int sum = task.channels[c].offset;
    FOR(k, 3) sum += (int)task.channels[c].factors[k] * values[k];
    const int pixel = inside ? clamp(sum >> (VALUE_BITS + FACTOR_BITS), 0, 255) : task.channels[c].fill;
    y[image_at(y_image, 0, h, w, c)] = table[256 * c + pixel];
  }
}

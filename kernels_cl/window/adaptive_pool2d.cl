// Pools whose windows differ in size. An item takes one output pixel.
//
//   LANES  Its channels, which are contiguous and aligned if they are several.

#include "base/common.h"
#include "base/rescale.h"
#include "base/sum.h"

typedef struct {
  index_t input, fewest_cells;
  Divisor output;
} AdaptiveAxis;

INLINE Taps window_of(AdaptiveAxis axis, index_t out) {
  const Taps cells = {quotient(out * axis.input, axis.output), quotient((out + 1) * axis.input - 1, axis.output) + 1};
  return cells;
}

// The multipliers, as pairs, of windows of the fewest cells, of one more column, of one more row, and of both.
INLINE Multiplier multiplier_of(int8 factors, bool taller, bool wider) {
  const int4 row = taller ? factors.hi : factors.lo;
  const int2 pair = wider ? row.hi : row.lo;
  const Multiplier multiplier = {pair.x, pair.y};
  return multiplier;
}

// The grid runs over channels if they are innermost, columns, rows, channels otherwise, and images.
KERNEL adaptive_pool2d(Grid grid, AdaptiveAxis down, AdaptiveAxis across, int is_max, int requantizes, int8 factors,
                       global const element_t* restrict x, Image x_image, Coding x_coding, global element_t* restrict y,
                       Image y_image, Coding y_coding) {
  if (get_global_id(0) >= grid.count) return;
  const Point point = unravel(grid, get_global_id(0));
  const index_t c = point.at[0] * LANES + point.at[3];
  const index_t n = point.at[4];
  const Taps rows = window_of(down, point.at[2]);
  const Taps columns = window_of(across, point.at[1]);

#if ELEMENT == Q8
  index_t totals[LANES];
  FOR(lane, LANES) totals[lane] = is_max ? -255 : 0;
#else
  Sum totals[LANES];
  FOR(lane, LANES) totals[lane] = (Sum){is_max ? -INFINITY : 0, 0};
#endif
  for (index_t h = rows.begin; h < rows.end; ++h) {
    for (index_t w = columns.begin; w < columns.end; ++w) {
      const Packet cell = load(x + image_at(x_image, n, h, w, c), LANES);
      FOR(lane, LANES) {
        const value_t value = value_at(cell, lane, x_coding);
#if ELEMENT == Q8
        totals[lane] = is_max ? max(totals[lane], (index_t)value) : totals[lane] + value;
#else
        if (is_max) totals[lane].total = greater_of(totals[lane].total, value);
        if (!is_max) totals[lane] = add_term(totals[lane], value);
#endif
      }
    }
  }

  const index_t height = rows.end - rows.begin;
  const index_t width = columns.end - columns.begin;
  const index_t count = is_max ? 1 : height * width;
  value_t values[LANES];
  FOR(lane, LANES) {
#if ELEMENT == Q8
    if (requantizes) {
      const Multiplier multiplier = multiplier_of(factors, height > down.fewest_cells, width > across.fewest_cells);
      values[lane] = saturate_steps(rescale_once(totals[lane], multiplier), y_coding);
    } else {
      const index_t stored = totals[lane] + count * stored_zero(x_coding);
      values[lane] = (int)((stored + (stored < 0 ? -count : count) / 2) / count) - stored_zero(x_coding);
    }
#else
    values[lane] = is_max ? totals[lane].total : totals[lane].total / (float)count;
#endif
  }
  store(y + image_at(y_image, n, point.at[2], point.at[1], c), values, LANES, y_coding);
}

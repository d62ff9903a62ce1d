// Pools with a window. Global ones are reductions.
//
//   KIND  The kind of a TILED pool, which returns no indices and does not requantise.

#include "base/common.h"
#include "base/rescale.h"
#include "base/squares.h"
#include "window/stencil.h"

#define POOL_MAX 0
#define POOL_AVERAGE 1
#define POOL_L2 2

#if TILED

#if KIND == POOL_L2
// The second sum is of shrunk values, in case the first overflows.
typedef float2 total_t;
INLINE total_t term_of(float cell) { return (float2)(cell * cell, shrunk_square(cell)); }
INLINE total_t combine(total_t a, total_t b) { return a + b; }
#else
typedef float total_t;
INLINE total_t term_of(float cell) { return cell; }
INLINE total_t combine(total_t a, total_t b) { return KIND == POOL_MAX ? greater_of(a, b) : a + b; }
#endif

INLINE Packet lowest(Coding coding) {
  return repeat_word(ELEMENT == F32 ? 0xff800000u : ELEMENT == F16 ? 0xfc00fc00u : coding.flip);
}

INLINE float counted_cells(Axis axis, index_t out, int size, int dilation, int count_padding) {
  const index_t first = first_cell(axis, out) + (count_padding ? axis.before : 0);
  const uindex_t cells = axis.input + (count_padding ? axis.before + axis.after : 0);
  float count = 0;
  FOR(tap, size) count += (uindex_t)(first + tap * dilation) < cells ? 1.0f : 0.0f;
  return count;
}

INLINE value_t finish_window(total_t total, float count, Coding coding) {
#if KIND == POOL_MAX
  return (value_t)total;
#elif KIND == POOL_L2
  const Sum sum = {total.x < INFINITY ? total.x : total.y, 0};
  return root_mean(sum, count);
#elif ELEMENT == Q8
  // Exact for up to 256 cells: the added quarter keeps the quotient 2^-10 from an integer, and its error is 2^-13.
  const float stored = total + count * stored_zero(coding);
  return (int)((stored + copysign(0.5f * count + 0.25f, stored)) * (1 / count)) - stored_zero(coding);
#else
  return total * (1 / count);
#endif
}

KERNEL pool2d(Grid grid, Window window, int count_padding, global const element_t* restrict x, Image x_image,
              Coding coding, global element_t* restrict y, Image y_image) {
  if (get_global_id(0) >= grid.count) return;
  const Place place = find_place(grid);

  total_t totals[TILE_H][TILE_W][LANES];
  FOR(r, TILE_ROWS) {
    const Row row = load_row(x, x_image, window, place, r, KIND == POOL_MAX ? lowest(coding) : zeros(coding));
    FOR(w, TILE_W)
      FOR(lane, LANES) {
        // The window is separable: its part in this row serves every output row that covers it.
        total_t part = 0;
        FOR(tap, WINDOW_W) {
          const total_t term = term_of(cell_at(&row, w, tap, lane, coding));
          part = tap == 0 ? term : combine(part, term);
        }
        FOR(h, TILE_H) {
          if (window_row(r, h) >= 0)
            totals[h][w][lane] = window_row(r, h) == 0 ? part : combine(totals[h][w][lane], part);
        }
      }
  }

  FOR(h, TILE_H) {
    value_t values[TILE_W * LANES];
    FOR(w, TILE_W) {
      // Outputs past the edge count no cell. They are not stored, but must not divide by 0.
      const float count = fmax(1.0f, counted_cells(window.h, place.h + h, WINDOW_H, DILATION_H, count_padding) *
                                         counted_cells(window.w, place.w + w, WINDOW_W, DILATION_W, count_padding));
      FOR(lane, LANES) values[w * LANES + lane] = finish_window(totals[h][w][lane], count, coding);
    }
    store_row(y, y_image, window, place, h, values, coding);
  }
}

#else

INLINE index_t counted_cells(Axis axis, index_t out, int count_padding) {
  const Taps taps =
      count_padding ? taps_within(axis, out, -axis.before, axis.input + axis.after) : real_taps(axis, out);
  return taps.end - taps.begin;
}

// A requantising pool's factor depends on its window's count. `factors` starts with one entry for each output row and
// one for each output column, whose sum is the place of that output's multiplier.
INLINE Multiplier find_multiplier(global const int* factors, Window window, Place place) {
  global const int* const entry = factors + factors[place.h] + factors[window.h.output + place.w];
  const Multiplier multiplier = {entry[0], entry[1]};
  return multiplier;
}

KERNEL pool2d(Grid grid, Window window, int kind, int count_padding, global const int* factors, int requantizes,
              global const element_t* restrict x, Image x_image, Coding x_coding, global element_t* y, Image y_image,
              Coding y_coding, global int* indices, Image indices_image, int has_indices) {
  if (get_global_id(0) >= grid.count) return;
  const Place place = find_place(grid);
  const Taps rows = real_taps(window.h, place.h);
  const Taps columns = real_taps(window.w, place.w);

  value_t greatest[LANES];
  index_t where[LANES];
  index_t steps[LANES];
  Sum sums[LANES];
  FOR(lane, LANES) {
    greatest[lane] = steps[lane] = sums[lane].total = sums[lane].excess = 0;
    where[lane] = -1;
  }
  for (index_t i = rows.begin; i < rows.end; ++i) {
    for (index_t j = columns.begin; j < columns.end; ++j) {
      const Packet cell = load_cell(x, x_image, window, place, i, j);
      FOR(lane, LANES) {
        const value_t value = value_at(cell, lane, x_coding);
        if (ELEMENT != Q8 && kind == POOL_L2) {
          sums[lane] = add_squares(sums[lane], value * value > GREATEST_SQUARE ? shrunk_square(value) : value * value);
        } else if (kind != POOL_MAX) {
          if (ELEMENT == Q8) steps[lane] += value;
          if (ELEMENT != Q8) sums[lane] = add_term(sums[lane], value);
        } else if (where[lane] < 0 || (!(value <= greatest[lane]) && greatest[lane] == greatest[lane])) {
          greatest[lane] = value;
          where[lane] = cell_under(window.h, place.h, i) * window.w.input + cell_under(window.w, place.w, j);
        }
      }
    }
  }

  const index_t count =
      counted_cells(window.h, place.h, count_padding) * counted_cells(window.w, place.w, count_padding);
  value_t values[LANES];
  FOR(lane, LANES) {
#if ELEMENT == Q8
    const index_t total = kind == POOL_MAX ? greatest[lane] : steps[lane];
    if (requantizes) {
      values[lane] = saturate_steps(rescale_once(total, find_multiplier(factors, window, place)), y_coding);
    } else if (kind == POOL_MAX) {
      values[lane] = (int)total;
    } else {
      const index_t stored = total + count * stored_zero(x_coding);
      values[lane] = (int)((stored + (stored < 0 ? -count : count) / 2) / count) - stored_zero(x_coding);
    }
#else
    values[lane] = kind == POOL_MAX  ? greatest[lane]
                   : kind == POOL_L2 ? root_mean(sums[lane], (float)count)
                                     : sums[lane].total / (float)count;
#endif
    if (has_indices) indices[image_at(indices_image, place.n, place.h, place.w, place.c + lane)] = (int)where[lane];
  }
  store(y + image_at(y_image, place.n, place.h, place.w, place.c), values, LANES, y_coding);
}

#endif

// Depthwise convolution. The weights are floats in every type: 8-bit ones are small integers, which a float holds.
//
//   QUADS     If not 0, a TILED 8-bit kernel multiplies four taps at a time: see window/depthwise_quads.h.
//   CHANNELS  If not 0, the channels of a plain layer: its pixels follow one another, and it has neither a multiplier
//             nor a residual. A row's cells and all weights then lie at constant distances, and need no addresses of
//             their own.

#define CLAMPS 1

#include "base/common.h"
#include "base/epilogue.h"
#include "base/laps.h"
#include "base/products.h"
#include "window/stencil.h"

// Where the weight of a tap and an output channel lies.
typedef struct {
  index_t tap, channel;
} FilterStrides;

INLINE float weight_at(global const float* weights, FilterStrides strides, index_t tap, index_t channel, int lane) {
  if (!CHANNELS_LAST && TILED) {  // A channel's taps follow one another, from a 16-byte boundary.
    return as_float(load_bytes(weights + channel * strides.channel + tap / 4 * 4, 16).word[tap % 4]);
  }
  const int count = LANES < 4 ? LANES : 4;
  global const float* const first = weights + (tap * strides.tap + channel * strides.channel) + lane / count * count;
  return as_float(load_bytes(first, 4 * count).word[lane % count]);
}

// The type of a product and of its sum, in a tile and outside one.
#if HALF
typedef half tile_sum_t, lone_sum_t;
#else
typedef float tile_sum_t;
typedef value_t lone_sum_t;
#endif

#if QUADS
#include "window/depthwise_quads.h"
#endif

KERNEL depthwise_conv2d(Grid grid, Window window, Divisor multiplier, global const float* restrict weights,
                        FilterStrides strides, global const Channel* restrict channels, Activation activation,
                        global const element_t* restrict x, Image x_image, Coding x_coding,
                        global const element_t* residual, Image residual_image, int has_residual, global element_t* y,
                        Image y_image, Coding y_coding) {
  if (get_global_id(0) >= grid.count) return;
#if CHANNELS
  x_image.w = y_image.w = strides.tap = CHANNELS;
  x_image.c = y_image.c = strides.channel = 1;
  multiplier = (Divisor){1, 0, 0};
  has_residual = false;
#endif
  const Place place = find_place(grid);
  Place source = place;
  source.c = quotient(place.c, multiplier);

#if QUADS
  sum_t sums[TILE_H][TILE_W][LANES];
  FOR(lane, LANES) {
    const sum_t start = as_uint(weight_at(weights, strides, WINDOW_H * QUADS, place.c, lane));
    FOR(h, TILE_H)
      FOR(w, TILE_W) sums[h][w][lane] = start;
  }
  FOR(r, TILE_ROWS) {
    const Row row = as_inputs(load_row(x, x_image, window, source, r, zeros(x_coding)), x_coding);
    FOR(h, TILE_H) {
      if (window_row(r, h) < 0) continue;
      FOR(lane, LANES) {
        uint taps[QUADS];
        FOR(i, QUADS) taps[i] = as_uint(weight_at(weights, strides, window_row(r, h) * QUADS + i, place.c, lane));
        FOR(w, TILE_W) sums[h][w][lane] = multiply_quads(&row, w, lane, taps, sums[h][w][lane]);
      }
    }
  }
#elif TILED
  // Up to 258 products of 8-bit values add up to less than 2^24, so float sums are exact; and they are faster.
  tile_sum_t sums[TILE_H][TILE_W][LANES];
  FOR(h, TILE_H)
    FOR(w, TILE_W)
      FOR(lane, LANES) sums[h][w][lane] = 0;
  FOR(r, TILE_ROWS) {
    const Row row = load_row(x, x_image, window, source, r, zeros(x_coding));
    FOR(h, TILE_H) {
      if (window_row(r, h) < 0) continue;
      FOR(tap, WINDOW_W)
        FOR(lane, LANES) {
          const tile_sum_t weight = weight_at(weights, strides, window_row(r, h) * WINDOW_W + tap, place.c, lane);
          FOR(w, TILE_W) sums[h][w][lane] += (tile_sum_t)cell_at(&row, w, tap, lane, x_coding) * weight;
        }
    }
  }
#else
  lone_sum_t sums[1][1][LANES];
  FOR(lane, LANES) sums[0][0][lane] = 0;
#if LAP
  float totals[LANES] = {0};
  uint terms = 0;
#endif
  const Taps rows = real_taps(window.h, place.h);
  const Taps columns = real_taps(window.w, place.w);
  for (index_t i = rows.begin; i < rows.end; ++i) {
    for (index_t j = columns.begin; j < columns.end; ++j) {
      const Packet cell = load_cell(x, x_image, window, source, i, j);
      FOR(lane, LANES) {
        const lone_sum_t weight = (lone_sum_t)weight_at(weights, strides, i * window.w.size + j, place.c, lane);
        sums[0][0][lane] += (lone_sum_t)value_at(cell, lane, x_coding) * weight;
      }
#if LAP
      if (++terms % LAP == 0)
        FOR(lane, LANES) totals[lane] = end_lap(totals[lane], &sums[0][0][lane]);
#endif
    }
  }
#if LAP
  FOR(lane, LANES) sums[0][0][lane] += totals[lane];
#endif
#endif

  Channel channel[LANES];
  FOR(lane, LANES) channel[lane] = channel_at(channels + place.c, lane, LANES);
#if QUADS
  FOR(lane, LANES) channel[lane].x = 0;  // The sums started from the bias.
#endif
  value_t values[TILE_H * TILE_W * LANES];
  FOR(h, TILE_H)
    FOR(w, TILE_W)
      FOR(lane, LANES) values[(h * TILE_W + w) * LANES + lane] = (value_t)sums[h][w][lane];
  finish_sums(values, TILE_H * TILE_W, channel, LANES, y_coding);
  if (RESIDUALS && has_residual)
    FOR(h, TILE_H)
      FOR(w, TILE_W) {
        if (place.h + h >= window.h.output || place.w + w >= window.w.output) continue;
        const Packet addend =
            load(residual + image_at(residual_image, place.n, place.h + h, place.w + w, place.c), LANES);
        value_t* const pixel = values + (h * TILE_W + w) * LANES;
        FOR(lane, LANES) pixel[lane] = add_residual(pixel[lane], addend, lane, activation.tail);
      }
  FOR(i, TILE_H * TILE_W * LANES) values[i] = apply_slope(values[i], channels + place.c + i % LANES, activation.tail);
  activate_all(values, TILE_H * TILE_W * LANES, activation);
#if TILED
  FOR(h, TILE_H) store_row(y, y_image, window, place, h, values + h * TILE_W * LANES, y_coding);
#else
  store(y + image_at(y_image, place.n, place.h, place.w, place.c), values, LANES, y_coding);
#endif
}

// A float convolution with a few output channels, as ends a decoder. A product's tile would be nearly empty, so an item
// makes all the channels of a tile of pixels, and slides the window along the input's planes in registers.
//
//   OUTPUTS  The output channels. The weights lie as [input channel][row][column][output], each row from a 16-byte
//            boundary.

#define CLAMPS 1
#define WIDE_SUMS 0

#include "base/common.h"
#include "base/epilogue.h"
#include "base/laps.h"
#include "window/stencil.h"

#define ROW_WEIGHTS (CEIL_DIV(WINDOW_W * OUTPUTS, 4) * 4)
#define SUMS (TILE_H * TILE_W * OUTPUTS)

KERNEL thin_conv2d(Grid grid, Window window, index_t inputs, global const float* restrict weights,
                   global const Channel* restrict channels, Activation activation, global const element_t* restrict x,
                   Image x_image, global const element_t* residual, Image residual_image, int has_residual,
                   global element_t* y, Image y_image) {
  if (get_global_id(0) >= grid.count) return;
  const Coding plain = {0, 0};
  Place place = find_place(grid);

  float sums[SUMS], totals[SUMS];
  FOR(i, SUMS) sums[i] = totals[i] = 0;
  for (place.c = 0; place.c < inputs; ++place.c) {
#pragma unroll 1
    for (int row = 0; row < WINDOW_H; ++row, weights += ROW_WEIGHTS) {
      Row cells[TILE_H];
      FOR(h, TILE_H) cells[h] = load_row(x, x_image, window, place, h * STRIDE_H + row * DILATION_H, zeros(plain));
      FOR(tap, WINDOW_W)
        FOR(o, OUTPUTS) {
          const int k = tap * OUTPUTS + o;
          const float weight = as_float(load_bytes(weights + k / 4 * 4, 16).word[k % 4]);
          FOR(h, TILE_H)
            FOR(w, TILE_W) sums[(h * TILE_W + w) * OUTPUTS + o] += cell_at(cells + h, w, tap, 0, plain) * weight;
        }
    }
#if LAP
    if ((uindex_t)(place.c + 1) % (LAP / (WINDOW_H * WINDOW_W)) == 0)
      FOR(i, SUMS) totals[i] = end_lap(totals[i], sums + i);
#endif
  }

  FOR(h, TILE_H)
    FOR(w, TILE_W) {
      if (place.h + h >= window.h.output || place.w + w >= window.w.output) continue;
      const index_t addend = image_at(residual_image, place.n, place.h + h, place.w + w, 0);
      const index_t result = image_at(y_image, place.n, place.h + h, place.w + w, 0);
      float values[OUTPUTS];
      FOR(o, OUTPUTS) {
        const int i = (h * TILE_W + w) * OUTPUTS + o;
        values[o] = (LAP ? sums[i] + totals[i] : sums[i]) + channels[o];
        if (has_residual) values[o] += read_one(residual + addend + o * residual_image.c);
        values[o] = apply_slope(values[o], channels + o, activation.tail);
      }
      activate_all(values, OUTPUTS, activation);
      FOR(o, OUTPUTS) store(y + result + o * y_image.c, values + o, 1, plain);
    }
}

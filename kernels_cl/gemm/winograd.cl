// The transforms of Winograd's F(4x4, 3x3) and F(2x2, 5x5), at the points 0, +-sqrt(1/2), +-sqrt(2) and infinity.
// Between the two, gemm/conv2d.cl multiplies each of a tile's 36 cells as one group of a 1x1 convolution in F32.
//
// An item takes one channel of one tile. The grid runs over channels if they are last, the columns and rows of tiles,
// images, and channels otherwise.
//
//   TILE     The outputs along each side of a tile: 4 or 2.
//   GUARDED  See gemm/winograd_guard.h. Unless it is 0, the first groups of `spread_input` measure the loads.

#define CLAMPS 1

#include "base/common.h"
#include "base/epilogue.h"
#include "gemm/winograd_guard.h"

#define NEAR M_SQRT1_2_F
#define FAR M_SQRT2_F

// Transforms six values, `step` apart, in place.
INLINE void spread(float* d, int step) {
  const float d0 = d[0], d1 = d[step], d2 = d[2 * step], d3 = d[3 * step], d4 = d[4 * step], d5 = d[5 * step];
  d[0] = d0 - 2.5f * d2 + d4;
  d[step] = (d4 - 2 * d2) + NEAR * (d3 - 2 * d1);
  d[2 * step] = (d4 - 2 * d2) - NEAR * (d3 - 2 * d1);
  d[3 * step] = (d4 - 0.5f * d2) + FAR * (d3 - 0.5f * d1);
  d[4 * step] = (d4 - 0.5f * d2) - FAR * (d3 - 0.5f * d1);
  d[5 * step] = d1 - 2.5f * d3 + d5;
}

// Takes six products back to TILE outputs, in the first places.
INLINE void collect(float* m, int step) {
  const float near_even = m[step] + m[2 * step], near_odd = NEAR * (m[step] - m[2 * step]);
  const float far_even = m[3 * step] + m[4 * step], far_odd = FAR * (m[3 * step] - m[4 * step]);
  m[0] += near_even + far_even;
  m[step] = TILE == 2 ? near_odd + far_odd + m[5 * step] : near_odd + far_odd;
  m[2 * step] = 0.5f * near_even + 2 * far_even;
  m[3 * step] = 0.5f * near_odd + 2 * far_odd + m[5 * step];
}

KERNEL spread_input(Grid grid, Window window, global const element_t* restrict x, Image image,
                    global float* restrict cells, Walk walk, index_t cell_stride, Guard guard,
                    global const float* restrict weights) {
  local float parts[GROUP];
  if (GUARDED && get_group_id(0) < guard.groups) {
    measure_loads(guard, window, x, image, weights + 9 * guard.inputs * guard.outputs, cells, parts);
    return;
  }
  const index_t item = get_global_id(0) - guard.groups * GROUP;
  if (item >= grid.count) return;
  const Point point = unravel(grid, item);
  const index_t top = first_cell(window.h, TILE * point.at[2]);
  const index_t left = first_cell(window.w, TILE * point.at[1]);
  const index_t first = settled(image_at(image, point.at[3], top, left, point.at[0] + point.at[4]));
  const Coding plain = {0, 0};

  float tile[36];
  FOR(h, 6)
    FOR(w, 6) {
      Packet cell = repeat_word(0);
      if (is_real_cell(window, top + h, left + w)) cell = load(x + (first + h * image.h + w * image.w), 1);
      tile[6 * h + w] = value_at(cell, 0, plain);
    }
  FOR(h, 6) spread(tile + 6 * h, 1);
  FOR(w, 6) spread(tile + w, 6);
  FOR(i, 36) cells[walk_to(walk, point) + i * cell_stride] = tile[i];
}

// `aligned` says that a tile's rows are whole and start on a multiple of their size.
KERNEL collect_output(Grid grid, Window window, global const float* restrict cells, Walk walk, index_t cell_stride,
                      global const float* restrict bias, Activation activation, global const element_t* residual,
                      Image residual_image, int has_residual, global element_t* y, Image image, int aligned,
                      Guard guard, global const element_t* restrict x, Image x_image,
                      global const float* restrict weights) {
  if (get_global_id(0) >= grid.count) return;
  const Point point = unravel(grid, get_global_id(0));
  const index_t n = point.at[3], top = TILE * point.at[2], left = TILE * point.at[1], c = point.at[0] + point.at[4];
  const Coding plain = {0, 0};

  float tile[36];
  FOR(i, 36) tile[i] = cells[walk_to(walk, point) + i * cell_stride];
  FOR(w, 6) collect(tile + w, 6);
  FOR(h, TILE) collect(tile + 6 * h, 1);
  if (GUARDED) guard_tile(tile, guard, window, cells, x, x_image, weights, n, top, left, c);
  FOR(h, TILE) {
    if (top + h >= window.h.output) continue;
    float* const row = tile + 6 * h;
    FOR(w, TILE) {
      row[w] += bias[c];
      if (has_residual && left + w < window.w.output) {
        row[w] += value_at(load(residual + image_at(residual_image, n, top + h, left + w, c), 1), 0, plain);
      }
      row[w] = apply_slope(row[w], bias + c, activation.tail);
    }
    activate_all(row, TILE, activation);
    global element_t* const first = y + image_at(image, n, top + h, left, c);
    if (aligned) {
      store(first, row, TILE, plain);
    } else {
      FOR(w, TILE)
        if (left + w < window.w.output) store(first + w * image.w, row + w, 1, plain);
    }
  }
}

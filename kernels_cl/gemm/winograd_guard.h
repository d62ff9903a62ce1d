// Finds the outputs that Winograd must not make, as lathe/ops/winograd_guard.hpp defines them, and sums them directly.
//
//   GUARDED  How many times a window's load its tile's heaviest may be; 0 for no guard.

#include "base/sum.h"

// The items that share a cell's channels.
#define TEAM (GROUP < 8 ? GROUP : 8)

typedef struct {
  Grid cells;      // Under all the tiles, padding included: their columns, rows and images.
  index_t offset;  // Of their loads in the scratch memory.
  index_t groups;  // How many measure them.
  index_t inputs, outputs;
} Guard;

INLINE void measure_loads(Guard guard, Window window, global const element_t* x, Image image, global const float* gains,
                          global float* loads, local float* parts) {
  const uint id = get_local_id(0);
  const uint place = image.c == 1 ? id / TEAM : id % (GROUP / TEAM);
  const uint member = image.c == 1 ? id % TEAM : id / (GROUP / TEAM);
  const index_t cell = (index_t)get_group_id(0) * (GROUP / TEAM) + place;
  const Point p = unravel(guard.cells, cell);
  const index_t h = p.at[1] - window.h.before, w = p.at[0] - window.w.before;
  const Coding plain = {0, 0};

  float sum = 0;
  if (cell < guard.cells.count && is_real_cell(window, h, w)) {
    x += image_at(image, p.at[2], h, w, 0);
#pragma unroll 8
    for (index_t c = member; c < guard.inputs; c += TEAM)
      sum += gains[c] * fabs(value_at(load(x + c * image.c, 1), 0, plain));
  }
  parts[member * (GROUP / TEAM) + place] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (member > 0 || cell >= guard.cells.count) return;
  FOR(i, TEAM - 1) sum += parts[(i + 1) * (GROUP / TEAM) + place];
  loads[guard.offset + cell] = sum;
}

// The weights lie as [h][w][i][o].
INLINE float sum_directly(Guard guard, Window window, global const element_t* x, Image image,
                          global const float* weights, index_t n, index_t h, index_t w, index_t c) {
  const Coding plain = {0, 0};
  Sum sum = {0, 0};
#pragma unroll 1
  for (int tap = 0; tap < 9; ++tap) {
    const index_t row = first_cell(window.h, h) + tap / 3, column = first_cell(window.w, w) + tap % 3;
    if (!is_real_cell(window, row, column)) continue;
    global const element_t* const cell = x + image_at(image, n, row, column, 0);
#pragma unroll 8
    for (index_t i = 0; i < guard.inputs; ++i) {
      const float weight = weights[(tap * guard.inputs + i) * guard.outputs + c];
      sum = add_term(sum, value_at(load(cell + i * image.c, 1), 0, plain) * weight);
    }
  }
  return sum.total;
}

// `tile` has the 4x4 sums from (top, left) on, in rows of six.
INLINE void guard_tile(float* tile, Guard guard, Window window, global const float* loads, global const element_t* x,
                       Image image, global const float* weights, index_t n, index_t top, index_t left, index_t c) {
  const index_t pitch = guard.cells.size[0].value;
  loads += guard.offset + (n * guard.cells.size[1].value + top) * pitch + left;
  float sums[6][6];
  FOR(h, 6) {
    FOR(w, 6) sums[h][w] = as_float(load_bytes(loads + h * pitch + w / 2 * 2, 8).word[w % 2]);
    FOR(w, 4) sums[h][w] += sums[h][w + 1] + sums[h][w + 2];
  }
  uint heaviest = 0;  // By their bits, NaNs are the heaviest of all.
  FOR(h, 4)
    FOR(w, 4) {
      sums[h][w] += sums[h + 1][w] + sums[h + 2][w];
      heaviest = max(heaviest, as_uint(sums[h][w]));
    }

  uint doubtful = 0;
  FOR(h, 4)
    FOR(w, 4) {
      if (!(sums[h][w] > 0)) {  // Zeros or a NaN, whatever the weights.
        tile[6 * h + w] = sums[h][w];
      } else if (!(as_float(heaviest) / GUARDED <= sums[h][w]) || heaviest == as_uint(INFINITY) ||
                 !isfinite(tile[6 * h + w])) {
        doubtful |= 1 << (4 * h + w);
      }
    }
#pragma unroll 1
  for (int i = 0; doubtful >> i != 0; ++i) {
    if (!(doubtful >> i & 1) || top + i / 4 >= window.h.output || left + i % 4 >= window.w.output) continue;
    const float sum = sum_directly(guard, window, x, image, weights, n, top + i / 4, left + i % 4, c);
    FOR(k, 16) tile[k / 4 * 6 + k % 4] = k == i ? sum : tile[k / 4 * 6 + k % 4];
  }
}

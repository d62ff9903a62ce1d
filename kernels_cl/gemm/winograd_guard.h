// Keeps one output's trouble from the others of its tile, whose rounding errors follow the tile's greatest input.
//
// A cell's peak is its greatest magnitude over the channels. An output is summed directly if its tile's peak is over 16
// times its window's, or if it is not finite: an input of its tile is not, or a transform has overflowed.

#include "base/sum.h"

// The items that share a cell's channels.
#define TEAM (GROUP < 8 ? GROUP : 8)

typedef struct {
  Grid cells;      // Under all the tiles, padding included: their columns, rows and images.
  index_t offset;  // Of their peaks in the scratch memory.
  index_t groups;  // How many measure them.
  index_t inputs, outputs;
} Guard;

// Peaks are kept as bits, which sort as the numbers do and put NaN last.
INLINE void measure_peaks(Guard guard, Window window, global const element_t* x, Image image, global uint* peaks,
                          local uint* parts) {
  const uint id = get_local_id(0);
  const uint place = image.c == 1 ? id / TEAM : id % (GROUP / TEAM);
  const uint member = image.c == 1 ? id % TEAM : id / (GROUP / TEAM);
  const index_t cell = (index_t)get_group_id(0) * (GROUP / TEAM) + place;
  const Point p = unravel(guard.cells, cell);
  const index_t h = p.at[1] - window.h.before, w = p.at[0] - window.w.before;
  const Coding plain = {0, 0};

  uint peak = 0;
  if (cell < guard.cells.count && is_real_cell(window, h, w)) {
    x += image_at(image, p.at[2], h, w, 0);
#pragma unroll 8
    for (index_t c = member; c < guard.inputs; c += TEAM)
      peak = max(peak, as_uint(value_at(load(x + c * image.c, 1), 0, plain)) & INT_MAX);
  }
  parts[member * (GROUP / TEAM) + place] = peak;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (member > 0 || cell >= guard.cells.count) return;
  FOR(i, TEAM) peak = max(peak, parts[i * (GROUP / TEAM) + place]);
  peaks[guard.offset + cell] = peak;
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
INLINE void guard_tile(float* tile, Guard guard, Window window, global const uint* peaks, global const element_t* x,
                       Image image, global const float* weights, index_t n, index_t top, index_t left, index_t c) {
  const index_t pitch = guard.cells.size[0].value;
  peaks += guard.offset + (n * guard.cells.size[1].value + top) * pitch + left;
  uint peak[6][6];
  FOR(h, 6) {
    FOR(w, 6) peak[h][w] = load_bytes(peaks + h * pitch + w / 2 * 2, 8).word[w % 2];
    FOR(w, 4) peak[h][w] = max(max(peak[h][w], peak[h][w + 1]), peak[h][w + 2]);
  }
  FOR(h, 4)
    FOR(w, 4) peak[h][w] = max(max(peak[h][w], peak[h + 1][w]), peak[h + 2][w]);
  const uint greatest = max(max(peak[0][0], peak[0][3]), max(peak[3][0], peak[3][3]));

  uint doubtful = 0;
  FOR(h, 4)
    FOR(w, 4) {
      if (peak[h][w] == 0 || peak[h][w] > as_uint(INFINITY)) {  // Zeros or a NaN, whatever the weights.
        tile[6 * h + w] = as_float(peak[h][w]);
      } else if (greatest > peak[h][w] + (4 << 23) || !isfinite(tile[6 * h + w])) {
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

// Bilinear resampling. An item makes LANES neighbours along the innermost axis in each of several rows, and keeps the
// last two input rows, already resampled along the width, for the next.
//
//   CHANNELS_LAST  Whether the lanes are channels, which come in one load, or columns.

#include "common.h"

// Two cells, and the bits of the second one's weight: a float, or for 8-bit types a number of 2^-15ths.
typedef int4 Tap;

// Bytes gain seven fractional bits along the width, and lose them again along the height.
#if ELEMENT == Q8
INLINE int across(int a, int b, int weight) { return (a * (32768 - weight) + b * weight + 128) >> 8; }
INLINE int down(int a, int b, int weight) { return (a * (32768 - weight) + b * weight + (1 << 14) + (1 << 21)) >> 22; }
#else
INLINE float across(float a, float b, int weight) { return a * (1 - as_float(weight)) + b * as_float(weight); }
INLINE float down(float a, float b, int weight) { return across(a, b, weight); }
#endif

#define TAPS (CHANNELS_LAST ? 1 : LANES)

typedef struct {
  int cell;
  value_t values[LANES];
} Row;

INLINE Row read_row(global const element_t* x, Image image, int cell, const Tap* columns, Coding coding) {
  Row row;
  row.cell = cell;
  x += cell * image.h;
  FOR(t, TAPS) {
    const index_t step = CHANNELS_LAST ? image.w : 1;
    const Packet left = load(x + columns[t].x * step, LANES / TAPS);
    const Packet right = load(x + columns[t].y * step, LANES / TAPS);
    FOR(k, LANES / TAPS)
      row.values[t + k] = across(value_at(left, k, coding), value_at(right, k, coding), columns[t].z);
  }
  return row;
}

// The grid runs over channels if they are last, columns, bands of `band` rows, channels otherwise, and images. `taps`
// has those of the `height` rows, and then those of the columns.
KERNEL bilinear(Grid grid, index_t height, index_t band, global const Tap* restrict taps, uint flip,
                global const element_t* restrict x, Image x_image, global element_t* restrict y, Image y_image) {
  if (get_global_id(0) >= grid.count) return;
  const Point point = unravel(grid, get_global_id(0));
  const index_t w = point.at[1] * TAPS;
  const index_t c = point.at[0] * LANES + point.at[3];
  const Coding coding = {0, flip};  // The result does not depend on the zero point.
  Tap columns[TAPS];
  FOR(t, TAPS) columns[t] = taps[height + w + t];
  x += image_at(x_image, point.at[4], 0, 0, c);
  y += image_at(y_image, point.at[4], 0, w, c);

  Row top = {-1, {0}};
  Row bottom = top;
  const index_t end = min(height, (point.at[2] + 1) * band);
  for (index_t h = point.at[2] * band; h < end; ++h) {
    const Tap tap = taps[h];
    if (top.cell != tap.x) {
      if (bottom.cell != tap.x) bottom = read_row(x, x_image, tap.x, columns, coding);
      top = bottom;
    }
    if (bottom.cell != tap.y) bottom = read_row(x, x_image, tap.y, columns, coding);
    value_t values[LANES];
    FOR(k, LANES) values[k] = down(top.values[k], bottom.values[k], tap.z);
    store(y + h * y_image.h, values, LANES, coding);
  }
}

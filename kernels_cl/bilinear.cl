// Bilinear resampling. An item makes LANES neighbours along the innermost axis in each of several rows, and keeps the
// last two input rows, already resampled along the width, for the next.
//
//   CHANNELS_LAST  Whether the lanes are channels, which come in one load, or columns.
//   STEP           0; or `step`, for a plane of bytes that is two cells wide at least. It saves half of the addresses.

#include "common.h"

// A cell, and the weight of the next: a float, or for 8-bit types a number of 2^-15ths. Unless it is positive, the cell
// stands in for the next, which need not exist. Floats then have -1/2, because 0 would turn an infinity into NaN.
typedef struct {
  int cell, weight;
} Tap;

INLINE Tap tap_in(Packet packet, int index) {
  const Tap tap = {packet.word[2 * index], packet.word[2 * index + 1]};
  return tap;
}

INLINE int next_cell(Tap tap, int step) { return tap.weight > 0 ? tap.cell + step : tap.cell; }

// What the output rows between two input rows have in common.
typedef struct {
#if ELEMENT == Q8
  uint start[LANES], slope[LANES];
#else
  float top[LANES], bottom[LANES];
#endif
} Between;

// Bytes gain seven fractional bits along the width, and lose them again along the height.
#if ELEMENT == Q8
INLINE int across(int a, int b, int weight) { return (a * (32768 - weight) + b * weight + 128) >> 8; }

// It is scaled so that the result is the top byte, and has both of its roundings.
INLINE Between between(const int* top, const int* bottom) {
  Between rows;
  FOR(k, LANES) rows.start[k] = ((uint)top[k] << 17) + ((1 << 16) + (1 << 23)), rows.slope[k] = bottom[k] - top[k];
  return rows;
}

INLINE Packet down(const Between* rows, uint weight, Coding coding) {
  uint words[LANES];
  FOR(k, LANES) words[k] = rows->start[k] + rows->slope[k] * (4 * weight);
  return take_bytes(words, LANES, 3, coding.flip);
}
#else
INLINE float across(float a, float b, int weight) {
  const float share = fabs(as_float(weight));
  return a * (1 - share) + b * share;
}

INLINE Between between(const float* top, const float* bottom) {
  Between rows;
  FOR(k, LANES) rows.top[k] = top[k], rows.bottom[k] = bottom[k];
  return rows;
}

INLINE Packet down(const Between* rows, int weight, Coding coding) {
  float values[LANES];
  FOR(k, LANES) values[k] = across(rows->top[k], rows->bottom[k], weight);
  return pack(values, LANES, coding);
}
#endif

#define TAPS (CHANNELS_LAST ? 1 : LANES)

typedef struct {
  int cell;
  value_t values[LANES];
} Row;

// The cells under an item's lanes, from the start of a row.
typedef struct {
  uindex_t left[TAPS], right[TAPS];
  int weight[TAPS];
} Columns;

INLINE Columns find_columns(global const Tap* taps, index_t stride, int step) {
  Columns columns;
  FOR(t, TAPS) {
    const Tap tap = tap_in(load_bytes(taps + t / 2 * 2, TAPS > 1 ? 16 : 8), t % 2);
    // The next cell may not exist, so a cell that stands alone becomes the next of the one before.
    const bool shifts = STEP && tap.weight == 0 && tap.cell >= STEP;
    columns.left[t] = (tap.cell - (shifts ? STEP : 0)) * stride;
    columns.right[t] = next_cell(tap, step) * stride;
    columns.weight[t] = shifts ? 32768 : tap.weight;
  }
  return columns;
}

INLINE Row read_row(global const element_t* x, Image image, int cell, const Columns* columns, Coding coding) {
  Row row;
  row.cell = cell;
  x += cell * image.h;
  FOR(t, TAPS) {
    const Packet left = load(x + columns->left[t], LANES / TAPS);
    const Packet right = load(STEP ? x + columns->left[t] + STEP : x + columns->right[t], LANES / TAPS);
    FOR(k, LANES / TAPS)
      row.values[t + k] = across(value_at(left, k, coding), value_at(right, k, coding), columns->weight[t]);
  }
  return row;
}

// The grid runs over channels if they are last, columns, bands of `band` rows, channels otherwise, and images. `taps`
// has those of the columns, whose next cell is `step` further, and then those of the `height` rows.
KERNEL bilinear(Grid grid, index_t height, index_t band, global const Tap* restrict taps, int step, uint flip,
                global const element_t* restrict x, Image x_image, global element_t* restrict y, Image y_image) {
  if (get_global_id(0) >= grid.count) return;
  const Point point = unravel(grid, get_global_id(0));
  const index_t w = point.at[1] * TAPS;
  const index_t c = point.at[0] * LANES + point.at[3];
  const index_t begin = point.at[2] * band;
  const int count = min(height - begin, band);
  const Coding coding = {0, flip};  // The result does not depend on the zero point.
  const Columns columns = find_columns(taps + w, CHANNELS_LAST ? x_image.w : 1, step);
  taps += grid.size[1].value * TAPS + begin;
  x += image_at(x_image, point.at[4], 0, 0, c);
  y += image_at(y_image, point.at[4], begin, w, c);

#if PTX
  // Each row would otherwise wait for memory in its turn.
  const int last = next_cell(taps[count - 1], 1);
  for (int cell = max(taps[0].cell + 1, last - count); cell <= last; ++cell)
    __asm__ volatile("prefetch.global.L2 [%0];" ::"l"(x + (cell * x_image.h + columns.left[0])));
#endif

  int top = -1;
  Row bottom = {-1, {0}};
  Between rows = between(bottom.values, bottom.values);
  for (int h = 0; h < count; ++h, y += y_image.h) {
    const Tap tap = tap_in(load_bytes(taps + h, 8), 0);
    while (top != tap.cell || bottom.cell != next_cell(tap, 1)) {
      const Row before = bottom;
      top = before.cell;
      const int wanted = top == tap.cell ? next_cell(tap, 1) : tap.cell;
      if (wanted != top) bottom = read_row(x, x_image, wanted, &columns, coding);
      rows = between(before.values, bottom.values);
    }
    store_bytes(y, down(&rows, tap.weight, coding), LANES * BYTES);
  }
}

// Bilinear resampling. An item makes LANES neighbours along the innermost axis. It resamples a few input rows along the
// width, and blends each with the next for the output rows between them. No load waits for an earlier row's.
//
//   CHANNELS_LAST  Whether the lanes are channels, which come in one load, or columns.
//   STEP           0; or `step`, for a plane of bytes in which every tap's next cell exists. It saves half of the
//                  addresses.
//   GAPS           The gaps that an item takes.
//   GAP_ROWS       The most output rows in one of them.
//   RESCALES       Whether an 8-bit output has its own quantisation.

#include "base/common.h"
#include "base/rescale.h"

// A cell, and the weight of the next: a float, or for 8-bit types a number of 2^-15ths. Unless it is positive, the cell
// stands in for the next, which need not exist. Floats then have -1/2, because 0 would turn an infinity into NaN.
typedef struct {
  int cell, weight;
} Tap;

// The `count` output rows, from `row` on, between the input row `cell` and the next gap's.
typedef struct __attribute__((aligned(16))) {
  int cell, row, count, unused;
  int weights[8];
} Gap;

// From the input's zero point, by the factor for 128ths of its steps, to the output.
typedef struct {
  Coding input, output;
  Multiplier multiplier;
} Task;

#if ELEMENT == Q8
// Bytes gain seven fractional bits along the width, and lose them again along the height.
INLINE int across(int a, int b, int weight) { return (a * (32768 - weight) + b * weight + 128) >> 8; }

INLINE Packet down(const int* top, const int* bottom, uint weight, Task task) {
#if RESCALES
  int steps[LANES];
  FOR(k, LANES) {
    const int mixed = top[k] + (((bottom[k] - top[k]) * (int)weight + (1 << 14)) >> 15);
    steps[k] = saturate_steps(rescale_once(mixed - 128 * task.input.zero, task.multiplier), task.output);
  }
  return pack(steps, LANES, task.output);
#else
  // Each sum is scaled so that the result is its top byte, and has both of its roundings.
  uint words[LANES];
  FOR(k, LANES) {
    const uint start = ((uint)top[k] << 17) + ((1 << 16) + (1 << 23) + (task.output.flip << 24));
    words[k] = start + (bottom[k] - top[k]) * (4 * weight);
  }
  return take_bytes(words, LANES, 3, 0);
#endif
}
#else
INLINE float across(float a, float b, int weight) {
  const float share = fabs(as_float(weight));
  return a * (1 - share) + b * share;
}

INLINE Packet down(const float* top, const float* bottom, int weight, Task task) {
  float values[LANES];
  FOR(k, LANES) values[k] = weight > 0 ? across(top[k], bottom[k], weight) : top[k];
  return pack(values, LANES, task.output);
}
#endif

#define TAPS (CHANNELS_LAST ? 1 : LANES)

// The cells under an item's lanes, from the start of a row.
typedef struct {
  uindex_t left[TAPS], right[TAPS];
  int weight[TAPS];
} Columns;

INLINE Columns find_columns(global const Tap* taps, index_t stride, int step) {
  Columns columns;
  FOR(t, TAPS) {
    const Packet pair = load_bytes(taps + t / 2 * 2, TAPS > 1 ? 16 : 8);
    const Tap tap = {pair.word[t % 2 * 2], pair.word[t % 2 * 2 + 1]};
    columns.left[t] = tap.cell * stride;
    columns.right[t] = (tap.weight > 0 ? tap.cell + step : tap.cell) * stride;
    columns.weight[t] = tap.weight;
  }
  return columns;
}

INLINE void read_row(value_t* values, global const element_t* row, const Columns* columns, Coding coding) {
  FOR(t, TAPS) {
    const Packet left = load(row + columns->left[t], LANES / TAPS);
    const Packet right = load(STEP ? row + columns->left[t] + STEP : row + columns->right[t], LANES / TAPS);
    FOR(k, LANES / TAPS)
      values[t + k] = across(value_at(left, k, coding), value_at(right, k, coding), columns->weight[t]);
  }
}

// The grid runs over channels if they are last, columns, channels otherwise, bands of gaps, and images. A column's next
// cell is `step` further.
KERNEL bilinear(Grid grid, global const Tap* restrict taps, global const Gap* restrict gaps, int step, Task task,
                global const element_t* restrict x, Image x_image, global element_t* restrict y, Image y_image) {
  if (get_global_id(0) >= grid.count) return;
  const Point point = unravel(grid, get_global_id(0));
  const index_t w = point.at[1] * TAPS;
  const index_t c = point.at[0] * LANES + point.at[2];
  const Coding coding = {0, task.input.flip};  // Blending does not depend on the zero point.
  const Columns columns = find_columns(taps + w, CHANNELS_LAST ? x_image.w : 1, step);
  gaps += point.at[3] * GAPS;
  x += image_at(x_image, point.at[4], 0, 0, c);
  y += image_at(y_image, point.at[4], gaps->row, w, c);

  value_t rows[GAPS + 1][LANES];
  FOR(i, GAPS + 1) read_row(rows[i], x + gaps[i].cell * x_image.h, &columns, coding);
  FOR(i, GAPS) {
    const int count = gaps[i].count;
    FOR(h, GAP_ROWS) {
      const int weight = load_bytes(gaps[i].weights + h / 4 * 4, 16).word[h % 4];
      const Packet results = down(rows[i], rows[i + 1], weight, task);
      if (h < count) store_bytes(y + h * y_image.h, results, LANES * BYTES);
    }
    y += count * y_image.h;
  }
}

// Overwrites an image's outermost rows and columns. An item takes one element of the border, of any size.

#include "base/common.h"

#define BORDER_CONSTANT 0
#define BORDER_REPLICATE 1
#define BORDER_REFLECT 2
#define BORDER_SYMMETRIC 3

// The interior along one axis.
typedef struct {
  index_t begin, end;
} Range;

// The interior cell that cell `i` copies.
INLINE index_t border_source(int mode, Range interior, index_t i) {
  const index_t size = interior.end - interior.begin;
  if (mode == BORDER_REPLICATE || size == 1) return min(max(i, interior.begin), interior.end - 1);
  const index_t repeat = mode == BORDER_SYMMETRIC;
  const index_t period = 2 * (size - 1 + repeat);
  index_t phase = (i - interior.begin) % period;
  if (phase < 0) phase += period;
  return interior.begin + (phase < size ? phase : period - repeat - phase);
}

// The i-th cell outside the interior.
INLINE index_t skip(Range interior, index_t i) { return i < interior.begin ? i : i + interior.end - interior.begin; }

// The grid runs over channels if they are innermost, the border's cells, channels otherwise, and images. The first
// `in_rows` cells make up whole rows of `width`, and the others the ends of the interior's rows, `sides` in each.
KERNEL fill_border(Grid grid, index_t in_rows, Divisor width, Divisor sides, Range rows, Range columns, int mode,
                   uint value, int bytes, global uchar* data, Image image) {
  if (get_global_id(0) >= grid.count) return;
  const Point point = unravel(grid, get_global_id(0));
  const index_t c = point.at[0] + point.at[2];
  const index_t n = point.at[3];
  index_t h, w;
  if (point.at[1] < in_rows) {
    const index_t row = quotient(point.at[1], width);
    h = skip(rows, row);
    w = point.at[1] - row * width.value;
  } else {
    const index_t row = quotient(point.at[1] - in_rows, sides);
    h = rows.begin + row;
    w = skip(columns, point.at[1] - in_rows - row * sides.value);
  }

  Packet element = repeat_word(value);
  if (mode != BORDER_CONSTANT) {
    const index_t source = image_at(image, n, border_source(mode, rows, h), border_source(mode, columns, w), c);
    element = load_bytes(data + (long)source * bytes, bytes);
  }
  store_bytes(data + (long)image_at(image, n, h, w, c) * bytes, element, bytes);
}

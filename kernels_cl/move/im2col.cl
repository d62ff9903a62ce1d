// Lowers an image to patches. An item writes one element, of any size; neighbouring items write neighbours.

#include "base/common.h"

// The grid runs over a row's elements, output columns, output rows, matrices of one image, and images. `row` takes an
// element to (channel if innermost, kx, ky, channel otherwise), and has no place for the 1 that may end the row.
KERNEL im2col(Grid grid, Grid row, Window window, Divisor multiplier, uint zero, uint one, int bytes,
              global const uchar* restrict x, Image image, global uchar* restrict patches, Walk walk) {
  if (get_global_id(0) >= grid.count) return;
  const Point point = unravel(grid, get_global_id(0));
  const Point tap = unravel(row, point.at[0]);
  const index_t h = first_cell(window.h, point.at[2]) + tap.at[2] * window.h.dilation;
  const index_t w = first_cell(window.w, point.at[1]) + tap.at[1] * window.w.dilation;
  const index_t c = tap.at[0] + tap.at[3] + quotient(point.at[3], multiplier);

  Packet element = repeat_word(point.at[0] < row.count ? zero : one);
  if (point.at[0] < row.count && is_real(window.h, h) && is_real(window.w, w)) {
    element = load_bytes(x + (long)image_at(image, point.at[4], h, w, c) * bytes, bytes);
  }
  store_bytes(patches + (long)walk_to(walk, point) * bytes, element, bytes);
}

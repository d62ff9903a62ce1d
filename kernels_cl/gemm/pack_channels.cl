// Puts the channels of an NCHW image side by side, as tensor cores want them. A convolution that would gather each
// element many times, once for every tap and tile of channels, gathers it once here.

#include "base/common.h"

#define CHUNK (16 / BYTES)

// An item makes one chunk of one pixel. The grid runs over a pair of chunks, which fill a 32-byte sector between them,
// columns, rows, the pairs, and images. The channels are a multiple of CHUNK.
KERNEL pack_channels(Grid grid, index_t channels, global const element_t* restrict x, Image x_image,
                     global element_t* restrict y, Image y_image) {
  const Point p = unravel(grid, get_global_id(0));
  const index_t c = (2 * p.at[3] + p.at[0]) * CHUNK;
  if (get_global_id(0) >= grid.count || c >= channels) return;
  x += image_at(x_image, p.at[4], p.at[2], p.at[1], c);
  Packet chunk = repeat_word(0);
  FOR(i, CHUNK) set_lane(&chunk, i, BYTES, x[i * x_image.c]);
  store_bytes(y + image_at(y_image, p.at[4], p.at[2], p.at[1], c), chunk, 16);
}

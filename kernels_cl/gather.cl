// Moves elements of any size: each one's place in the input is the sum of four terms, one for each of its coordinates,
// and it is a constant if any of them is negative. See ops/gather.hpp.
//
//   UNIT   The bytes in one load: an element, or an aligned run of them.
//   LANES  The units in one store.

#include "common.h"

#define ROWS (UNIT * LANES >= 8 ? 4 : 8)

// The four axes, from the innermost, are columns, rows, planes and images. Their terms follow one another in one table.
typedef struct {
  index_t rows;
  index_t first_row, first_plane, first_image;  // In the table. Without terms for the columns, they are contiguous.
  index_t unit;                                 // In elements.
  index_t x_offset;
} Terms;

// An item makes one store in each of ROWS rows. Those lie far apart, so that neighbouring items take neighbouring rows
// and short rows still fill cache lines.
KERNEL gather(Grid grid, Terms terms, global const index_t* restrict table, uint value, int bytes,
              global const uchar* restrict x, global uchar* restrict y, Walk y_walk) {
  if (get_global_id(0) >= grid.count) return;
  const Point point = unravel(grid, get_global_id(0));
  const index_t plane = table[terms.first_plane + point.at[2]];
  const index_t image = table[terms.first_image + point.at[3]];
  index_t columns[LANES];
  FOR(k, LANES) {
    const index_t column = point.at[0] * LANES + k;
    columns[k] = (plane | image) < 0 ? -1 : terms.first_row == 0 ? column * terms.unit : table[column];
  }
  x += ((long)terms.x_offset + plane + image) * bytes;
  y += (long)walk_to(y_walk, point) * bytes;

  Packet packets[ROWS];
  FOR(r, ROWS) {
    const index_t at = point.at[1] + r * grid.size[1].value;
    const index_t row = at < terms.rows ? table[terms.first_row + at] : -1;
    packets[r] = repeat_word(0);
    FOR(k, LANES) {
      Packet unit = repeat_word(UNIT < 4 ? value >> (32 - 8 * UNIT) % 32 : value);
      if ((row | columns[k]) >= 0) unit = load_bytes(x + (ulong)(uindex_t)(row + columns[k]) * (uint)bytes, UNIT);
#if LANES == 1
      packets[r] = unit;
#else
      set_lane(&packets[r], k, UNIT, unit.word[0]);
#endif
    }
  }
  const long step = (long)grid.size[1].value * y_walk.stride[1] * bytes;
  FOR(r, ROWS) {
    if (point.at[1] + r * grid.size[1].value < terms.rows) store_bytes(y + r * step, packets[r], UNIT * LANES);
  }
}

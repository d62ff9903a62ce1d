// Moves elements of any size: each one's place in the input is the sum of four terms, one for each of its coordinates,
// and it is a constant if any of them is negative. See ops/moves.hpp.
//
//   UNIT   The bytes in one load: an element, or an aligned run of them.
//   LANES  The units in one store. If there are several, they are elements.
//   ROWS   The stores of one item.

#include "base/common.h"

// The four axes, from the innermost, are columns, rows, planes and images. Their terms follow one another in one table.
typedef struct {
  index_t rows;
  index_t first_row, first_plane, first_image;  // In the table. Without terms for the columns, they are contiguous.
  index_t unit;                                 // In elements.
  index_t x_offset;
} Terms;

INLINE Packet put_unit(Packet packet, int lane, Packet unit) {
  if (LANES == 1) return unit;
  set_lane(&packet, lane, UNIT, unit.word[0]);
  return packet;
}

// An item makes one store in each of ROWS rows. Those lie far apart, so that neighbouring items take neighbouring rows
// and short rows still fill cache lines.
KERNEL gather(Grid grid, Terms terms, global const index_t* restrict table, uint value, int bytes,
              global const uchar* restrict x, global uchar* restrict y, Walk y_walk) {
  if (get_global_id(0) >= grid.count) return;
  const Point point = unravel(grid, get_global_id(0));
  const index_t plane = table[terms.first_plane + point.at[2]];
  const index_t image = table[terms.first_image + point.at[3]];
  const uint size = LANES > 1 || UNIT == 1 ? UNIT : bytes;
  x += ((long)terms.x_offset + max(plane, (index_t)0) + max(image, (index_t)0)) * size;
  y += (long)walk_to(y_walk, point) * size;

  // No load waits for a condition. A constant's place is read as if its term were 0, and then masked out.
  global const uchar* columns[LANES];
  Packet constants = repeat_word(0);
  FOR(k, LANES) {
    const index_t at = point.at[0] * LANES + k;
    const index_t column = terms.first_row == 0 ? at * terms.unit : table[at];
    columns[k] = x + (long)max(column, (index_t)0) * size;
    if ((column | plane | image) < 0)
      constants = put_unit(constants, k, repeat_word(UINT_MAX >> (UNIT < 4 ? 32 - 8 * UNIT : 0)));
  }

  Packet packets[ROWS];
  FOR(r, ROWS) {
    const index_t row = table[terms.first_row + min(point.at[1] + r * grid.size[1].value, terms.rows - 1)];
    const ulong offset = (ulong)(uindex_t)max(row, (index_t)0) * size;
    packets[r] = repeat_word(0);
    FOR(k, LANES) packets[r] = put_unit(packets[r], k, load_bytes(columns[k] + offset, UNIT));
    FOR(i, CEIL_DIV(UNIT * LANES, 4)) {
      const uint mask = row < 0 ? UINT_MAX : constants.word[i];
      packets[r].word[i] = (packets[r].word[i] & ~mask) | (value & mask);
    }
  }
  const long step = (long)grid.size[1].value * y_walk.stride[1] * size;
  FOR(r, ROWS) {
    if (point.at[1] + r * grid.size[1].value < terms.rows) store_bytes(y + r * step, packets[r], UNIT * LANES);
  }
}

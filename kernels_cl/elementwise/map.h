// Element-wise work. An item takes RUN elements that follow one another in the output's order, across the ends of
// rows, so that a dense tensor moves in whole packets whatever its shape. The including file defines RUN.

// How a tensor's runs lie; see `Traversal` in opencl/map.hpp.
enum { DENSE, IN_ROWS, REPEATED, SCATTERED };

// A tensor along the output's axes, merged as far as its own strides allow.
typedef struct {
  Grid grid;
  Walk walk;
  index_t runs;
} Traversal;

typedef struct {
  Point point;
  index_t place;
} Cursor;

INLINE Cursor seek(Traversal tensor, index_t element) {
  Cursor cursor;
  cursor.point = unravel(tensor.grid, element);
  cursor.place = walk_to(tensor.walk, cursor.point);
  return cursor;
}

// Steps along an axis, and returns whether it has wrapped around.
INLINE bool wraps(Cursor* cursor, Traversal tensor, int axis) {
  const index_t size = tensor.grid.size[axis].value;
  cursor->place += tensor.walk.stride[axis];
  if (++cursor->point.at[axis] < size) return false;
  cursor->point.at[axis] = 0;
  cursor->place -= size * tensor.walk.stride[axis];
  return true;
}

static inline void advance(Cursor* cursor, Traversal tensor) {
  if (wraps(cursor, tensor, 0) && wraps(cursor, tensor, 1) && wraps(cursor, tensor, 2)) wraps(cursor, tensor, 3);
}

// Only the last run has a `count` under RUN. An element has `size` bytes.
INLINE Packet load_sized_run(global const uchar* x, int size, Traversal tensor, index_t first, int count) {
  if (tensor.runs == DENSE && count == RUN)
    return load_bytes(x + (long)(tensor.walk.offset + first) * size, RUN * size);
  Cursor cursor = seek(tensor, first);
  if (tensor.runs == IN_ROWS) return load_bytes(x + (long)cursor.place * size, RUN * size);
  if (tensor.runs == REPEATED)
    return repeat_word(load_bytes(x + (long)cursor.place * size, size).word[0] *
                       (0xffffffffu / (0xffffffffu >> (32 - 8 * size))));
  Packet packet = repeat_word(0);
  FOR(i, RUN) {
    if (i < count) set_lane(&packet, i, size, load_bytes(x + (long)cursor.place * size, size).word[0]);
    advance(&cursor, tensor);
  }
  return packet;
}

INLINE void store_sized_run(global uchar* y, int size, Traversal tensor, index_t first, int count, Packet packet) {
  if (tensor.runs == DENSE && count == RUN) {
    store_bytes(y + (long)(tensor.walk.offset + first) * size, packet, RUN * size);
    return;
  }
  Cursor cursor = seek(tensor, first);
  if (tensor.runs == IN_ROWS) {
    store_bytes(y + (long)cursor.place * size, packet, RUN * size);
    return;
  }
  FOR(i, RUN) {
    if (i < count) store_bytes(y + (long)cursor.place * size, repeat_word(get_lane(packet, i, size)), size);
    advance(&cursor, tensor);
  }
}

INLINE Packet load_run(global const element_t* x, Traversal tensor, index_t first, int count) {
  return load_sized_run((global const uchar*)x, BYTES, tensor, first, count);
}

INLINE void store_run(global element_t* y, Traversal tensor, index_t first, int count, Packet packet) {
  store_sized_run((global uchar*)y, BYTES, tensor, first, count, packet);
}

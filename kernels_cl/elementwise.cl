// Operators on two tensors. An item takes four neighbours along the innermost axis; a stride of 0 broadcasts.

#include "common.h"
#include "rescale.h"

// 8-bit inputs gain this many fractional bits before they are brought to one scale.
#define ADD_SHIFT 20

INLINE int scale(int x, Rescaler rescaler) { return rescale(shift_left(x, rescaler), rescaler); }

INLINE Packet load_some(global const element_t* from, index_t stride, int count, bool aligned) {
  if (aligned && stride == 1 && count == 4) return load(from, 4);
  Packet packet = repeat_word(0);
  FOR(i, 4)
    if (i < count) set_lane(&packet, i, BYTES, from[i * stride]);
  return packet;
}

// `aligned` has a bit for each of a, b and y, set if its groups of four start on a multiple of their size.
KERNEL add(Grid grid, index_t length, int aligned, global const element_t* a, Walk a_walk, Coding a_coding,
           Rescaler a_rescaler, global const element_t* b, Walk b_walk, Coding b_coding, Rescaler b_rescaler,
           global element_t* y, Walk y_walk, Coding y_coding, Rescaler y_rescaler, Clamp bounds) {
  if (get_global_id(0) >= grid.count) return;
  Point point = unravel(grid, get_global_id(0));
  point.at[0] *= 4;
  const int count = (int)min(length - point.at[0], (index_t)4);
  const Packet first = load_some(a + walk_to(a_walk, point), a_walk.stride[0], count, aligned & 1);
  const Packet second = load_some(b + walk_to(b_walk, point), b_walk.stride[0], count, aligned & 2);

  value_t values[4];
  FOR(i, 4) {
#if ELEMENT == Q8
    const int sum = scale(value_at(first, i, a_coding) * (1 << ADD_SHIFT), a_rescaler) +
                    scale(value_at(second, i, b_coding) * (1 << ADD_SHIFT), b_rescaler);
    values[i] = activate(scale(sum, y_rescaler), bounds);
#else
    values[i] = activate(value_at(first, i, a_coding) + value_at(second, i, b_coding), bounds);
#endif
  }

  y += walk_to(y_walk, point);
  if ((aligned & 4) && count == 4) {
    store(y, values, 4, y_coding);
  } else {
    FOR(i, 4)
      if (i < count) store(y + i * y_walk.stride[0], values + i, 1, y_coding);
  }
}

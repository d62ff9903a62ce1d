// For element-wise kernels whose tensors differ in type. Each takes the number of elements, a task, its inputs and its
// output, and then a Traversal for each of those.
//
//   INPUT, OUTPUT  F32, F16, Q8, or one of the types below.

#define S32 3
#define S16 4
#define U8 5

#define RUN 4
#define SIZE_OF(type) ((type) == F32 || (type) == S32 ? 4 : (type) == F16 || (type) == S16 ? 2 : 1)

#include "elementwise/map.h"

// The item's elements.
typedef struct {
  index_t first;
  int count;
} Share;

INLINE Share own_share(index_t elements) {
  const index_t first = get_global_id(0) * RUN;
  const Share share = {first, (int)min(elements - first, (index_t)RUN)};
  return share;
}

INLINE Packet load_share(global const uchar* x, int type, Traversal tensor, Share share) {
  return load_sized_run(x, SIZE_OF(type), tensor, share.first, share.count);
}

INLINE float real_at(Packet packet, int lane) {
  return INPUT == F32 ? as_float(packet.word[lane]) : half_to_float(packet.word[lane / 2], lane % 2);
}

INLINE int integer_at(Packet packet, int lane) {
  const uint bits = get_lane(packet, lane, SIZE_OF(INPUT));
  return INPUT == S16 ? as_short((ushort)bits) : as_int(bits);
}

INLINE uint real_bits(float value) { return OUTPUT == F32 ? as_uint(value) : float_to_half(value); }

// It keeps as many of each result's low bits as fit.
INLINE void store_share(global uchar* y, Traversal tensor, Share share, const uint* results) {
  Packet packet = repeat_word(0);
  FOR(i, RUN) set_lane(&packet, i, SIZE_OF(OUTPUT), results[i] & UINT_MAX >> (32 - 8 * SIZE_OF(OUTPUT)));
  store_sized_run(y, SIZE_OF(OUTPUT), tensor, share.first, share.count, packet);
}

#include "base/common.h"

#include "elementwise/numbers.h"

INLINE uint cast_one(Packet input, int lane) {
  if (INPUT > Q8) return OUTPUT > Q8 ? as_uint(integer_at(input, lane)) : real_bits(integer_at(input, lane));
  const float x = real_at(input, lane);
  if (OUTPUT < Q8) return real_bits(x);
  const int whole = isnan(x) ? 0 : x >= 0x1p31f ? INT_MAX : (int)fmax(x, -0x1p31f);
  return as_uint(OUTPUT == S32 ? whole : OUTPUT == S16 ? clamp(whole, SHRT_MIN, SHRT_MAX) : clamp(whole, 0, UCHAR_MAX));
}

KERNEL cast(index_t elements, int no_task, global const uchar* x, global uchar* y, Traversal from, Traversal to) {
  const Share share = own_share(elements);
  if (share.count <= 0) return;
  const Packet input = load_share(x, INPUT, from, share);
  uint results[RUN];
  FOR(i, RUN) results[i] = cast_one(input, i);
  store_share(y, to, share, results);
}

#include "base/common.h"

#include "elementwise/numbers.h"

KERNEL select_by_mask(index_t elements, int no_task, global const uchar* mask, global const uchar* a,
                      global const uchar* b, global uchar* y, Traversal from_mask, Traversal from_a, Traversal from_b,
                      Traversal to) {
  const Share share = own_share(elements);
  if (share.count <= 0) return;
  const Packet flags = load_share(mask, U8, from_mask, share);
  const Packet of_a = load_share(a, INPUT, from_a, share);
  const Packet of_b = load_share(b, INPUT, from_b, share);
  uint results[RUN];
  FOR(i, RUN) results[i] = get_lane(flags, i, 1) != 0 ? integer_at(of_a, i) : integer_at(of_b, i);
  store_share(y, to, share, results);
}

#include "base/common.h"

#include "elementwise/numbers.h"

// In the order of Compare.
enum { EQUAL, NOT_EQUAL, LESS, LESS_EQUAL, GREATER, GREATER_EQUAL };

typedef struct {
  Coding coding;
  float scale;
} Quantization;

typedef struct {
  int kind;
  Quantization a, b;
} Task;

#if INPUT <= Q8
typedef float number_t;
#else
typedef int number_t;
#endif

INLINE number_t number_at(Packet packet, int lane, Quantization q) {
#if INPUT == Q8
  return q.scale * (((integer_at(packet, lane) ^ (int)q.coding.flip) & 0xff) - q.coding.zero);
#elif INPUT < Q8
  return real_at(packet, lane);
#else
  return integer_at(packet, lane);
#endif
}

INLINE bool holds(int kind, number_t a, number_t b) {
  switch (kind) {
    case EQUAL: return a == b;
    case NOT_EQUAL: return a != b;
    case LESS: return a < b;
    case LESS_EQUAL: return a <= b;
    case GREATER: return a > b;
    default: return a >= b;
  }
}

KERNEL compare(index_t elements, Task task, global const uchar* a, global const uchar* b, global uchar* mask,
               Traversal from_a, Traversal from_b, Traversal to) {
  const Share share = own_share(elements);
  if (share.count <= 0) return;
  const Packet of_a = load_share(a, INPUT, from_a, share);
  const Packet of_b = load_share(b, INPUT, from_b, share);
  uint results[RUN];
  FOR(i, RUN) results[i] = holds(task.kind, number_at(of_a, i, task.a), number_at(of_b, i, task.b));
  store_share(mask, to, share, results);
}

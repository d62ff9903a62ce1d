// Operators on two tensors of 32-bit integers. They wrap.

#include "base/common.h"

#include "elementwise/kinds.h"
#include "elementwise/numbers.h"

typedef struct {
  int kind, lower, upper;
} Task;

static inline uint power(int a, int b) {
  uint result = b >= 0 || a == 1 || a == -1;
  uint factor = as_uint(a);
  for (b = b < 0 ? b & 1 : b; b > 0; b >>= 1, factor *= factor) result *= b & 1 ? factor : 1;
  return result;
}

static inline uint combine(int kind, int a, int b) {
  const uint left = as_uint(a), right = as_uint(b);
  switch (kind) {
    case ADD: return left + right;
    case SUBTRACT: return left - right;
    case MULTIPLY: return left * right;
    case MINIMUM: return a < b ? left : right;
    case MAXIMUM: return a > b ? left : right;
    case SQUARED_DIFFERENCE: return (left - right) * (left - right);
    case PRELU: return a < 0 ? left * right : left;
    case POWER: return power(a, b);
    default: break;
  }
  if (b == 0) return 0;
  const uint size = abs(a) / abs(b);
  const uint towards_zero = (a ^ b) < 0 ? -size : size;
  const uint floored = towards_zero - ((a ^ b) < 0 && towards_zero * right != left);
  return kind == DIVIDE ? towards_zero : kind == FLOOR_DIVIDE ? floored : left - floored * right;
}

KERNEL combine_integers(index_t elements, Task task, global const uchar* a, global const uchar* b, global uchar* y,
                        Traversal from_a, Traversal from_b, Traversal to) {
  const Share share = own_share(elements);
  if (share.count <= 0) return;
  const Packet of_a = load_share(a, INPUT, from_a, share);
  const Packet of_b = load_share(b, INPUT, from_b, share);
  uint results[RUN];
  FOR(i, RUN) {
    const int result = as_int(combine(task.kind, integer_at(of_a, i), integer_at(of_b, i)));
    results[i] = as_uint(clamp(result, task.lower, task.upper));
  }
  store_share(y, to, share, results);
}

// How gemm/async.h and gemm/warpgroups.h bring a piece of the input to local memory.

#include "base/background_copy.h"

// Or the padding, if it is not `real`. Floats need no branch for that, and a loop without any overlaps its addresses
// with its products.
INLINE void start_input(local void* to, const Call* call, global const element_t* from, int bytes, bool real) {
  if (real || ELEMENT != Q8) {
    start_copy(to, from, bytes, real);
  } else {
    store_local(to, zeros(call->x_coding), bytes);
  }
}

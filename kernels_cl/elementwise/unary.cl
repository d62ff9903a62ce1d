// The functions of `unary` on floats.

#include "base/common.h"

#include "base/activation.h"
#include "elementwise/numbers.h"

// In the order of Unary.
enum { FLOOR, CEIL, ROUND, SIGN, LOG, RSQRT, SIN, COS, ERF };

// By the formula of simd/functions.hpp. OpenCL's own may be 16 ulp off.
static inline float error_function(float x) {
  const float s = at_most(fabs(x), 4);
  const float high = ((-4.0707364e-05f * s + 0.000380996411f) * s - 0.00125173433f) * s - 0.000205733653f;
  const float fit = (((high * s + 0.0193217285f) * s - 0.102814414f) * s - 0.636616468f) * s - 1.12837923f;
  return copysign(exp_of_negative(fit * s, 1), x);
}

static inline float evaluate(int kind, float x) {
  switch (kind) {
    case FLOOR: return floor(x);
    case CEIL: return ceil(x);
    case ROUND: return rint(x);
    case SIGN: return x > 0 ? 1 : x < 0 ? -1 : x;
    case LOG: return log(x);
    case RSQRT: return rsqrt(x);
    case SIN: return sin(x);
    case COS: return cos(x);
    default: return error_function(x);
  }
}

KERNEL unary(index_t elements, int kind, global const uchar* x, global uchar* y, Traversal from, Traversal to) {
  const Share share = own_share(elements);
  if (share.count <= 0) return;
  const Packet input = load_share(x, INPUT, from, share);
  uint results[RUN];
  FOR(i, RUN) results[i] = real_bits(evaluate(kind, real_at(input, i)));
  store_share(y, to, share, results);
}

// Sums of squares that do not overflow, for their root mean. A term or a sum is negative if it is of shrunk values.

#include "base/sum.h"

#define SHRINK 0x1p-88f
// The greatest term that may be left as it is, since a sum has at most 2^46.
#define GREATEST_SQUARE 0x1p80f

INLINE float shrunk_square(float value) { return -(value * SHRINK) * (value * SHRINK); }
INLINE float shrunk(float square) { return -(square * SHRINK) * SHRINK; }

INLINE Sum add_squares(Sum sum, float term) {
  if (term < 0 && sum.total > 0) {
    sum.total = shrunk(sum.total);
    sum.excess = shrunk(sum.excess);
  }
  return add_term(sum, term > 0 && sum.total < 0 ? shrunk(term) : term);
}

INLINE float root_mean(Sum sum, float count) {
  return sqrt(fabs(sum.total) / count) * (sum.total < 0 ? 1 / SHRINK : 1);
}

// Kahan's summation: its error does not grow with the number of terms.

typedef struct {
  float total, excess;
} Sum;

INLINE Sum add_term(Sum sum, float term) {
  const float corrected = term - sum.excess;
  const float total = sum.total + corrected;
  // An infinite total would turn the correction, and with it the next total, into NaN.
  const Sum next = {total, fabs(total) < INFINITY ? (total - sum.total) - corrected : 0};
  return next;
}

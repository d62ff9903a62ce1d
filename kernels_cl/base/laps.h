// A long float sum runs in laps, so that its error does not grow with its length.
//
//   LAP  The terms in one; 0 if the sum is short or of integers.

// Moves `sum` to `total`. What that loses by rounding starts the next lap; an infinity would make it NaN.
INLINE float end_lap(float total, float* sum) {
  const float next = total + *sum;
  *sum = fabs(next) < INFINITY ? *sum - (next - total) : 0;
  return next;
}

// The arithmetic of core/soft_float.hpp.

// For what is long and seldom run.
#define RARE static __attribute__((noinline))

// a b / 2^31, rounded.
INLINE int high(int a, int b) { return (int)(((long)a * b + (1 << 30)) >> 31); }

INLINE int inverse_root(int x) {
  const int y = (high(high(high(-513610060, x) + 1605529123, x) - 1954021463, x) + 1398716148) << 1;
  return y + high(((1 << 29) - high(high(y, x), y)) * 2, y);
}

typedef struct {
  long mantissa, exponent;
} SoftFloat;

RARE SoftFloat soft(long value, long exponent) {
  const long shift = clz(abs(value)) - 2;
  const SoftFloat result = {shift < 0 ? value / 2 : value << shift, value == 0 ? -(1 << 20) : exponent - shift};
  return result;
}

// From a float's bits.
INLINE SoftFloat soft_real(int bits) {
  const int exponent = max(bits >> 23 & 255, 1);
  const int size = (bits & 0x7fffffff) - ((exponent - 1) << 23);
  return soft(bits < 0 ? -size : size, exponent - 150);
}

INLINE long in_units_of(SoftFloat a, long power) { return a.mantissa >> min(power - a.exponent, 63L); }

INLINE SoftFloat plus(SoftFloat a, SoftFloat b) {
  const long top = max(a.exponent, b.exponent);
  return soft(in_units_of(a, top) + in_units_of(b, top), top);
}

INLINE SoftFloat minus(SoftFloat a, SoftFloat b) {
  b.mantissa = -b.mantissa;
  return plus(a, b);
}

RARE SoftFloat times(SoftFloat left, SoftFloat right) {
  const long a = abs(left.mantissa), b = abs(right.mantissa);
  const long size = (a >> 31) * (b >> 31) + (((a >> 31) * (b & INT_MAX) + (a & INT_MAX) * (b >> 31)) >> 31);
  return soft((left.mantissa ^ right.mantissa) < 0 ? -size : size, left.exponent + right.exponent + 62);
}

INLINE SoftFloat soft_inverse_root(SoftFloat a) {
  if (a.mantissa == 0) return a;
  const int first = inverse_root((int)(a.mantissa >> 31));
  SoftFloat y = soft(a.exponent & 1 ? high(first, 1518500250) : first, -61 - (a.exponent >> 1));
  for (int step = 0; step < 2; ++step) {
    y = plus(y, times(times(y, minus(soft(1, 0), times(times(a, y), y))), soft(1, -1)));
  }
  return y;
}

INLINE SoftFloat shortened(SoftFloat a) { return soft(((a.mantissa >> 8) + 1) >> 1, a.exponent + 9); }

INLINE int to_fixed(SoftFloat a, long bits, long limit) {
  return (int)clamp((in_units_of(a, max(-bits - 1, a.exponent)) + 1) >> 1, -limit, limit);
}

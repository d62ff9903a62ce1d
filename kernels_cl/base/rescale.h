// The integer arithmetic of core/rescale.hpp, which defines every 8-bit result.

// mantissa * 2^(exponent - 31)
typedef struct {
  int mantissa, exponent;
} Multiplier;

// A multiplier prepared for `rescale`; see `Rescaler` in opencl/runtime/arguments.hpp.
typedef struct {
  int mantissa, left, right;
} Rescaler;

// For a factor of 1/2 or more. A result past +-511 may come out smaller, but not under 511.
INLINE int shift_left(int x, Rescaler rescaler) {
  const int limit = INT_MAX >> rescaler.left;
  return (int)((uint)min(max(x, -limit), limit) << rescaler.left);
}

INLINE long multiply_add_wide(int a, int b, long sum) {
#if PTX  // The compiler would find cleverer ways, of three times the instructions.
  __asm__("mad.wide.s32 %0, %1, %2, %3;" : "=l"(sum) : "r"(a), "r"(b), "l"(sum));
  return sum;
#else
  return (long)a * b + sum;
#endif
}

// The upper half of that.
INLINE int multiply_add_high(int a, int b, long sum) {
#if PTX  // These two become one instruction, and a 64-bit sum three.
  __asm__("{.reg .b32 low; mad.lo.cc.s32 low, %0, %1, %2; madc.hi.s32 %0, %0, %1, %3;}"
          : "+r"(a)
          : "r"(b), "r"((int)sum), "r"((int)(sum >> 32)));
  return a;
#else
  return (int)(multiply_add_wide(a, b, sum) >> 32);
#endif
}

// Both of LiteRT's roundings, as one 64-bit multiply-add and a shift of its upper half. The second rounding, away
// from zero, exists only for factors under 1/2; the others have been through `shift_left`.
INLINE int rescale(int x, Rescaler rescaler) {
  const int shrinks = rescaler.left == 0;
  const long nudge = (1L << (31 + rescaler.right)) + (shrinks << 30);
  return multiply_add_high(x, rescaler.mantissa, multiply_add_wide(x & INT_MIN, shrinks, nudge)) >> rescaler.right;
}

// Whether a factor is from 2^-23 to 1/4, as nearly all layers' are.
INLINE bool is_usual(Rescaler rescaler) { return (uint)(rescaler.right - 1) < 21; }

// `rescale` by such a factor, plus an `offset` of up to 255. Each half of the nudge then takes one instruction.
INLINE int rescale_usual(int x, Rescaler rescaler, int offset) {
  const int high = ((2 * offset + 1) << (rescaler.right - 1)) + (x >> 31);
  // The mantissa's bit is always set. An instruction has room for only one constant.
  const uint low = (x & INT_MIN) | (rescaler.mantissa & 1 << 30);
  return multiply_add_high(x, rescaler.mantissa, upsample(high, low)) >> rescaler.right;
}

// One rounding, away from zero, for a sum of any length. Results saturate at +-2^30.
INLINE int rescale_once(long x, Multiplier multiplier) {
  const ulong magnitude = abs(x);
  const uint shift = 31 - multiplier.exponent;
  const ulong high = (magnitude >> 32) * (uint)multiplier.mantissa;
  const ulong low = (magnitude & 0xffffffffu) * (uint)multiplier.mantissa + ((1UL << shift) >> 1);
  const ulong rounded = shift >= 32 ? (high + (low >> 32)) >> (shift - 32) : high == 0 ? low >> shift : 1UL << 30;
  const int result = (int)min(rounded, 1UL << 30);
  const int sign = (int)(x >> 63);  // Mesa 22 takes `x < 0` for false if `x` has come from an int.
  return (result ^ sign) - sign;
}

// The zero point as the tensor's own type stores it.
INLINE int stored_zero(Coding coding) { return coding.zero - (int)(coding.flip & 0x80); }

// The mean of `count` values in their own quantisation. Ties go away from the stored 0, not from the zero point.
INLINE int mean_steps(index_t sum, Divisor count, Coding coding) {
  const index_t stored = sum + count.value * stored_zero(coding);
  const int magnitude = (int)quotient((stored < 0 ? -stored : stored) + count.value / 2, count);
  return (stored < 0 ? -magnitude : magnitude) - stored_zero(coding);
}

INLINE int saturate_steps(int steps, Coding coding) { return min(max(steps, -coding.zero), 255 - coding.zero); }

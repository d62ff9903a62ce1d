// What softmax/softmax.cl and softmax/softmax_in_registers.cl share: from a row's maximum and the sum of its terms to
// its results.

#include "base/rescale.h"

typedef struct {
  uint filler;  // The lowest value.
  Coding input, output;
  float beta;
  float rate;      // A term doubles when its input grows by 1 / rate, in steps if it is a byte.
  float per_step;  // 1 over an 8-bit output's scale.
  uint carrier;    // The bits of 2^23. As a constant, it would be loaded again for each byte.
  int log;
  int slope;  // With the next, `LogSoftmaxSteps` of ops/softmax.hpp.
  Multiplier to_offset;
} Task;

// Only differences matter, so a byte is read as 2^23 more than it is, which takes no conversion.
INLINE float input_at(Packet packet, int lane, Task task) {
  if (ELEMENT != Q8) return value_at(packet, lane, task.input);
  return as_float(pick_bytes(packet.word[lane / 4] ^ task.input.flip, task.carrier, 0x7440 + lane % 4));
}

INLINE float raise_two(float power) {
#if PTX  // Without the steps for denormals.
  __asm__("ex2.approx.ftz.f32 %0, %0;" : "+f"(power));
  return power;
#else
  return exp2(power);
#endif
}

// A `SoftmaxTable` of ops/softmax.hpp, of which a local copy has the terms alone.
#define SHARES 256
#if LOCAL_TABLE
typedef local const ulong* Table;
#else
typedef global const ulong* Table;
#endif

#if ELEMENT == Q8
#define LARGEST_OFFSET (512 << 4)

typedef ulong total_t;

INLINE int steps_below(float input, float greatest) { return as_int(greatest) - as_int(input); }

INLINE ulong term_of(float input, float greatest, Task task, Table table) {
  return table[steps_below(input, greatest)];
}

// What a row's sum takes off each of its logarithms.
INLINE int log_offset(ulong total, Task task) {
  const int exponent = 63 - (int)clz(total);
  uint mantissa = (uint)(total >> (exponent - 30));
  int logarithm = exponent - 40;
#pragma unroll 4
  for (int i = 0; i < 24; ++i) {
    mantissa = (uint)((ulong)mantissa * mantissa >> 30);
    logarithm = 2 * logarithm + (int)(mantissa >> 31);
    mantissa >>= mantissa >> 31;
  }
  return min(rescale_once(logarithm, task.to_offset), LARGEST_OFFSET);
}

// The byte for an input `distance` steps under its row's maximum, or a negative number for 0.
INLINE int logarithm_byte(int distance, int offset, Task task) {
  const int start = settled((task.output.zero << 12) - (offset << 8) + 2047);
  return (start + distance * (int)settled(-task.slope)) >> 12;
}

INLINE int logarithm_of(float input, float greatest, int offset, Task task) {
  return max(logarithm_byte(steps_below(input, greatest), offset, task), 0) - task.output.zero;
}

// The estimate is the result or one more. The products that tell which may wrap, but their difference fits.
INLINE int share_of(ulong share, ulong total, Task task) {
  share = min(share, total);
  const uint estimate = (uint)((float)share * (256 / (float)total) + 0.75f);
  return min((int)estimate - (int)((512 * share + total - 2 * total * estimate) >> 63), 255 - task.output.zero);
}
#else
typedef float total_t;

INLINE float term_of(float input, float greatest, Task task, Table table) {
  return raise_two(task.rate * (input - greatest));
}

INLINE float log_offset(float total, Task task) { return log(total); }

INLINE float logarithm_of(float input, float greatest, float offset, Task task) {
  return task.beta * (input - greatest) - offset;
}

INLINE float share_of(float term, float total, Task task) { return term * (1 / total); }
#endif

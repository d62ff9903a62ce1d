// Operators on two tensors.
//
//   RUN        See elementwise/map.h.
//   KIND       The operation; or ANY_KIND, to take it from the argument, so that one program serves them all.
//   FUNCTIONS  Whether the activation may be more than a clamp.

#define ANY_KIND (-1)

#include "base/common.h"

#include "base/activation.h"
#include "base/rescale.h"
#include "elementwise/kinds.h"
#include "elementwise/map.h"

// The 8-bit part is `ElementwiseMultipliers` of ops/elementwise.hpp.
typedef struct {
  int kind;
  Coding a, b, y;
  int shift;
  Rescaler by_a, by_b, by_output;
  Clamp bounds;
  Function function;
} Task;

#if ELEMENT == Q8
#define DIVIDEND_BITS 4

// `rescale` of each value times 2^shift. Those are under 2^30, so they can be doubled, which saves half of its steps.
// Negative ones come out right only if they are `signed_values`.
INLINE void scale(int* values, int shift, Rescaler by, bool signed_values) {
  if (by.left == 0) {
    const long nudge = upsample(1 << by.right, 1u << 31);
    FOR(i, RUN) {
      const int doubled = values[i] * (2 << shift);
      values[i] =
          (multiply_add_high(doubled, by.mantissa, nudge) + (signed_values ? doubled >> 31 : 0)) >> (by.right + 1);
    }
  } else if (shift > 0 && by.mantissa == 1 << 30 && by.left == 1) {  // The coarser input of a sum has the factor 1/2.
    FOR(i, RUN) values[i] *= 1 << (shift - 1);
  } else {
    FOR(i, RUN) values[i] = multiply_add_high(shift_left(values[i] * (1 << shift), by), by.mantissa, 1L << 31);
  }
}

INLINE float inverse_of(float x) {
#if PTX  // Without the steps for the ends of the range.
  __asm__("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return 1 / x;
#endif
}

// Ties are even dividends, so making the dividend's size odd rounds them away and changes nothing else. Every quotient
// then lies 1/4080 from a tie, which is three times what the floats can lose on one that does not saturate.
INLINE int divide_steps(int a, int scaled, int b) {
  const int odd = (scaled + (scaled >> 31)) | 1;
  const int steps = convert_int_rte((float)odd * inverse_of((float)(b * (1 << DIVIDEND_BITS))));
  return b == 0 ? a * 256 : steps;
}

INLINE void combine(int* y, const int* a, const int* b, Task task, global const uchar* table) {
  const int kind = KIND == ANY_KIND ? task.kind : KIND;
  if (kind == LOOK_UP) {
    FOR(i, RUN) y[i] = table[(a[i] + task.a.zero) * 256 + b[i] + task.b.zero] - task.y.zero;
    return;
  }
  int first[RUN], second[RUN];
  FOR(i, RUN) first[i] = a[i];
  FOR(i, RUN) second[i] = b[i];
  if (kind != MULTIPLY) scale(first, task.shift, task.by_a, KIND != PRELU);
  if (kind != MULTIPLY && kind != DIVIDE && kind != PRELU) scale(second, task.shift, task.by_b, true);
  switch (kind) {
    case DIVIDE:
      FOR(i, RUN) y[i] = divide_steps(a[i], first[i], b[i]);
      return;
    case MINIMUM:
      FOR(i, RUN) y[i] = min(first[i], second[i]);
      return;
    case MAXIMUM:
      FOR(i, RUN) y[i] = max(first[i], second[i]);
      return;
    case ADD:
      FOR(i, RUN) y[i] = first[i] + second[i];
      break;
    case SUBTRACT:
      FOR(i, RUN) y[i] = first[i] - second[i];
      break;
    case SQUARED_DIFFERENCE:
      FOR(i, RUN) y[i] = (first[i] - second[i]) * (first[i] - second[i]);
      break;
    default: FOR(i, RUN) y[i] = a[i] * b[i];
  }
  scale(y, 0, task.by_output, KIND != SQUARED_DIFFERENCE);
  if (kind == PRELU)
    FOR(i, RUN) y[i] = a[i] < 0 ? y[i] : first[i];
}
#else
static inline float floor_modulo(float a, float b) {
  const float rest = fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

// The remainder is exact, which the quotient need not be.
static inline float floor_divide(float a, float b) {
  if (!(fabs(a / b) < 0x1p22f) || isinf(b)) return floor(a / b);
  const float rest = fmod(a, b);
  return rint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
}

static inline float power(float a, float b) {
  if (!(b >= 0 && b <= 7 && b == rint(b))) return pow(a, b);
  const float square = a * a;
  return ((int)b & 1 ? a : 1) * ((int)b & 2 ? square : 1) * ((int)b & 4 ? square * square : 1);
}

INLINE void combine(float* y, const float* a, const float* b, Task task, global const uchar* table) {
  // The program for any kind leaves these out.
  if (KIND > PRELU) {
    FOR(i, RUN)
      y[i] = KIND == POWER          ? power(a[i], b[i])
             : KIND == FLOOR_DIVIDE ? floor_divide(a[i], b[i])
                                    : floor_modulo(a[i], b[i]);
    return;
  }
  switch (KIND == ANY_KIND ? task.kind : KIND) {
    case ADD:
      FOR(i, RUN) y[i] = a[i] + b[i];
      break;
    case SUBTRACT:
      FOR(i, RUN) y[i] = a[i] - b[i];
      break;
    case MULTIPLY:
      FOR(i, RUN) y[i] = a[i] * b[i];
      break;
    case DIVIDE:
      FOR(i, RUN) y[i] = a[i] / b[i];
      break;
    case MINIMUM:
      FOR(i, RUN) y[i] = lesser_of(a[i], b[i]);
      break;
    case MAXIMUM:
      FOR(i, RUN) y[i] = greater_of(a[i], b[i]);
      break;
    case SQUARED_DIFFERENCE:
      FOR(i, RUN) y[i] = (a[i] - b[i]) * (a[i] - b[i]);
      break;
    default: FOR(i, RUN) y[i] = a[i] < 0 ? a[i] * b[i] : a[i];
  }
}
#endif

// A dot product picks a byte and takes its zero point off in one instruction.
INLINE value_t operand_at(Packet packet, int lane, Coding coding) {
#if ELEMENT == Q8 && PTX
  int steps;
  __asm__("dp4a.u32.s32 %0, %1, %2, %3;"
          : "=r"(steps)
          : "r"(packet.word[lane / 4] ^ coding.flip), "r"(1 << lane % 4 * 8), "r"(-coding.zero));
  return steps;
#else
  return value_at(packet, lane, coding);
#endif
}

INLINE Packet finish(value_t* values, Task task) {
#if ELEMENT == Q8
  if (task.bounds.upper - task.bounds.lower == 255) {
    FOR(i, RUN) values[i] += task.y.zero;
    return pack_saturated(values, RUN, task.y.flip);
  }
#endif
  FOR(i, RUN) values[i] = activate(values[i], task.bounds);
#if FUNCTIONS
  apply_function(values, RUN, task.function);
#endif
  return pack(values, RUN, task.y);
}

KERNEL elementwise(index_t elements, Task task, global const uchar* table, global const element_t* a, Traversal from_a,
                   global const element_t* b, Traversal from_b, global element_t* y, Traversal to) {
  const index_t first = get_global_id(0) * RUN;
  if (first >= elements) return;
  const int count = (int)min(elements - first, (index_t)RUN);
  const Packet of_a = load_run(a, from_a, first, count);
  const Packet of_b = load_run(b, from_b, first, count);

  value_t left[RUN], right[RUN], values[RUN];
  FOR(i, RUN) left[i] = operand_at(of_a, i, task.a);
  FOR(i, RUN) right[i] = operand_at(of_b, i, task.b);
  combine(values, left, right, task, table);
  store_run(y, to, first, count, finish(values, task));
}

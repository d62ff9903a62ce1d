// Operators on two tensors. The operation is an argument, so one program serves them all.
//
//   FUNCTIONS  Whether the activation may be more than a clamp.

#define RUN (ELEMENT == F32 ? 4 : 8)

#include "common.h"

#include "activation.h"
#include "map.h"
#include "rescale.h"

// In the order of Elementwise.
enum { ADD, SUBTRACT, MULTIPLY, DIVIDE, MINIMUM, MAXIMUM, SQUARED_DIFFERENCE, PRELU };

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
#define DIVIDEND_LIMIT (1 << 21)

static inline void scale(int* values, int shift, Rescaler rescaler) {
  // The coarser input of a sum has the factor 1/2.
  const bool halves = shift > 0 && rescaler.mantissa == 1 << 30 && rescaler.left == 1;
  FOR(i, RUN) values[i] *= 1 << (shift - halves);
  if (halves) return;
  if (rescaler.left != 0)
    FOR(i, RUN) values[i] = shift_left(values[i], rescaler);
  FOR(i, RUN) values[i] = rescale(values[i], rescaler);
}

INLINE int divide_steps(int a, int scaled, int b) {
  if (b == 0) return a * 256;
  const uint divisor = abs(b) << DIVIDEND_BITS;
  const int size = (min(abs(scaled), (uint)DIVIDEND_LIMIT) + divisor / 2) / divisor;
  return (scaled ^ b) < 0 ? -size : size;
}

INLINE void combine(int* y, const int* a, const int* b, Task task) {
  const int kind = task.kind;
  int first[RUN], second[RUN];
  FOR(i, RUN) first[i] = a[i];
  FOR(i, RUN) second[i] = b[i];
  if (kind != MULTIPLY) scale(first, task.shift, task.by_a);
  if (kind != MULTIPLY && kind != DIVIDE && kind != PRELU) scale(second, task.shift, task.by_b);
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
  scale(y, 0, task.by_output);
  if (kind == PRELU)
    FOR(i, RUN) y[i] = a[i] < 0 ? y[i] : first[i];
}
#else
INLINE void combine(float* y, const float* a, const float* b, Task task) {
  switch (task.kind) {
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

KERNEL elementwise(index_t elements, Task task, global const element_t* a, Traversal from_a, global const element_t* b,
                   Traversal from_b, global element_t* y, Traversal to) {
  const index_t first = get_global_id(0) * RUN;
  if (first >= elements) return;
  const int count = (int)min(elements - first, (index_t)RUN);
  const Packet of_a = load_run(a, from_a, first, count);
  const Packet of_b = load_run(b, from_b, first, count);

  value_t left[RUN], right[RUN], values[RUN];
  FOR(i, RUN) left[i] = value_at(of_a, i, task.a);
  FOR(i, RUN) right[i] = value_at(of_b, i, task.b);
  combine(values, left, right, task);
  FOR(i, RUN) values[i] = activate(values[i], task.bounds);
#if FUNCTIONS
  apply_function(values, RUN, task.function);
#endif
  store_run(y, to, first, count, pack(values, RUN, task.y));
}

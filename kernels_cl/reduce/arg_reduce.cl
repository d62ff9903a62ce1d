// Arg-min and arg-max, as the maximum of keys that hold a value's rank above its index.

#include "base/common.h"
#include "reduce/split_reduction.h"

typedef struct {
  int is_min;
  uint filler;
  Coding input;
} Task;

typedef ulong State;

INLINE State empty_state(Task task) { return 0; }
INLINE State merge(State a, State b, Task task) { return max(a, b); }

// Better values rank higher, NaN highest, and the two zeros alike. Working on the bits keeps denormals apart.
INLINE uint rank_of(value_t value, Task task) {
#if ELEMENT == Q8
  const int order = value;
#else
  const int magnitude = as_int(value) & 0x7fffffff;
  if (magnitude > 0x7f800000) return UINT_MAX;
  const int order = as_int(value) < 0 ? -magnitude : magnitude;
#endif
  return (uint)(task.is_min ? -order : order) ^ 0x80000000u;
}

INLINE State absorb(State state, const Batch* batch, int output, Task task) {
  FOR(i, TERMS) {
    // The complement makes the first of equals the greatest.
    const uint index = (uint)((batch->first + i / SPAN * batch->step) * SPAN + i % SPAN);
    const State key = (ulong)rank_of(term_value(batch, i, output, task.input), task) << 32 | ~index;
    if (is_term(batch, i)) state = max(state, key);
  }
  return state;
}

INLINE void finish(State state, global void* y, index_t place, Task task) { ((global uint*)y)[place] = ~(uint)state; }

#include "reduce/reduction.h"

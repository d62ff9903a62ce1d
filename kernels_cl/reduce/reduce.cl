// Reductions over any axes, and global pools. The kind is an argument unless the lines are short and many: elsewhere a
// branch for each batch costs next to nothing.

#include "base/common.h"
#include "base/rescale.h"
#include "base/squares.h"
#include "reduce/split_reduction.h"

#define SUM 0
#define MEAN 1
#define SUM_OF_SQUARES 2
#define PRODUCT 3
#define MIN 4
#define MAX 5
#define ROOT_MEAN_SQUARE 6

// How an 8-bit total becomes the output.
#define AS_S32 0
#define BY_DIVISION 1
#define BY_MULTIPLIER 2

typedef struct {
  long count;
  uint magic, shift;  // Of the count as a Divisor.
  int kind;
  uint filler;  // Elements that leave the result as it is.
  Coding input, output;
  int ending;
  Multiplier multiplier;
  float share;  // A power of two by which each term of a float sum is multiplied, so that a mean's cannot overflow.
} Task;

#if ELEMENT == Q8

// The host asks for WIDE indices if a total could pass 2^30.
typedef index_t State;

INLINE State empty_state(Task task) { return task.kind == MIN ? 255 : task.kind == MAX ? -255 : 0; }

INLINE State merge(State a, State b, Task task) {
  return task.kind == MIN ? min(a, b) : task.kind == MAX ? max(a, b) : a + b;
}

INLINE State absorb(State state, const Batch* batch, int output, Task task) {
  // The zero point is left for last.
  const Coding raw = {0, task.input.flip};
  int part = term_value(batch, 0, output, raw);
  if (task.kind <= MEAN) {
    FOR(i, TERMS - 1) part += term_value(batch, i + 1, output, raw);
    return state + (part - TERMS * task.input.zero);
  }
  if (task.kind == MAX) {
    FOR(i, TERMS - 1) part = max(part, term_value(batch, i + 1, output, raw));
    return max(state, (State)(part - task.input.zero));
  }
  if (task.kind == MIN) {
    FOR(i, TERMS - 1) part = min(part, term_value(batch, i + 1, output, raw));
    return min(state, (State)(part - task.input.zero));
  }
  part = 0;
  FOR(i, TERMS) part += term_value(batch, i, output, task.input) * term_value(batch, i, output, task.input);
  return state + part;
}

INLINE void finish(State total, global void* y, index_t place, Task task) {
  if (task.ending == AS_S32) {
    ((global int*)y)[place] = convert_int_sat(total);
    return;
  }
  const Divisor count = {task.count, task.magic, task.shift};
  const int steps = task.ending == BY_DIVISION ? mean_steps(total, count, task.input)
                                               : saturate_steps(rescale_once(total, task.multiplier), task.output);
  store((global element_t*)y + place, &steps, 1, task.output);
}

#else

typedef Sum State;

INLINE State empty_state(Task task) {
  const State state = {task.kind == PRODUCT ? 1 : task.kind == MIN ? INFINITY : task.kind == MAX ? -INFINITY : 0, 0};
  return state;
}

INLINE State merge(State a, State b, Task task) {
  if (task.kind < PRODUCT) return add_term(a, b.total);
  if (task.kind == ROOT_MEAN_SQUARE) return add_squares(a, b.total);
  a.total = task.kind == MAX   ? greater_of(a.total, b.total)
            : task.kind == MIN ? lesser_of(a.total, b.total)
                               : a.total * b.total;
  return a;
}

INLINE State absorb(State state, const Batch* batch, int output, Task task) {
  if (task.kind == MAX) {
    FOR(i, TERMS) state.total = greater_of(state.total, term_value(batch, i, output, task.input));
  } else if (task.kind == MIN) {
    FOR(i, TERMS) state.total = lesser_of(state.total, term_value(batch, i, output, task.input));
  } else if (task.kind == PRODUCT) {
    FOR(i, TERMS) state.total *= term_value(batch, i, output, task.input);
  } else {
    // At most 32 terms are added one after another.
    float part = 0;
    if (task.kind <= MEAN) {
      FOR(i, TERMS) part += term_value(batch, i, output, task.input) * task.share;
    } else {
      FOR(i, TERMS) part += term_value(batch, i, output, task.input) * term_value(batch, i, output, task.input);
    }
    if (task.kind != ROOT_MEAN_SQUARE) return add_term(state, part);
    if (part > GREATEST_SQUARE) {
      part = 0;
      FOR(i, TERMS) part += shrunk_square(term_value(batch, i, output, task.input));
    }
    state = add_squares(state, part);
  }
  return state;
}

INLINE void finish(State state, global void* y, index_t place, Task task) {
  float value = state.total;
  if (task.kind == MEAN) value /= (float)(index_t)task.count * task.share;
  if (task.kind == ROOT_MEAN_SQUARE) value = root_mean(state, (float)(index_t)task.count);
  store((global element_t*)y + place, &value, 1, task.output);
}

#endif

#include "reduce/reduction.h"

// Softmax or its logarithm along one axis: a team finds its row's maximum, then the sum of its terms, then writes it.

#include "common.h"
#include "rescale.h"
#include "sum.h"
#include "team.h"

typedef struct {
  uint filler;  // The lowest value.
  Coding input, output;
  float beta;
  int log;
  int slope;  // With the next, `LogSoftmaxSteps` of ops/softmax.hpp.
  Multiplier to_offset;
} Task;

// The same merge serves both passes: the first leaves `total` at 0.
typedef struct {
#if ELEMENT == Q8
  ulong total;
#else
  Sum total;
#endif
  float greatest;
} State;

INLINE State empty_state(Task task) {
  State state = {0};
  state.greatest = -INFINITY;
  return state;
}

INLINE State merge(State a, State b, Task task) {
  a.greatest = greater_of(a.greatest, b.greatest);
#if ELEMENT == Q8
  a.total += b.total;
#else
  a.total = add_term(a.total, b.total.total);
#endif
  return a;
}

INLINE State absorb(State state, const Batch* batch, int output, Task task) {
  FOR(i, TERMS) state.greatest = greater_of(state.greatest, term_float(batch, i, output, task.input));
  return state;
}

#include "merge.h"

// In 8 bits, entry d of `table` is the term of a value d steps under the maximum.
#if ELEMENT == Q8
#define TERM(value, greatest) table[(int)((greatest) - (value))]
#else
#define TERM(value, greatest) exp(task.beta*((value) - (greatest)))
#endif

// What a row's sum takes off each of its logarithms.
#if ELEMENT == Q8
INLINE int log_offset(State state, Task task) {
  const int exponent = 63 - (int)clz(state.total);
  uint mantissa = (uint)(state.total >> (exponent - 30));
  int logarithm = exponent - 40;
  for (int i = 0; i < 24; ++i) {
    mantissa = (uint)((ulong)mantissa * mantissa >> 30);
    logarithm = 2 * logarithm + (int)(mantissa >> 31);
    mantissa >>= mantissa >> 31;
  }
  return min(rescale_once(logarithm, task.to_offset), 512 << 4);
}
#else
INLINE float log_offset(State state, Task task) { return log(state.total.total); }
#endif

KERNEL softmax(Plan plan, Task task, global const ulong* restrict table, global const element_t* x, Walk x_walk,
               Walk x_terms, global element_t* y, Walk y_walk, Walk y_terms) {
  DECLARE_SHARED(maxima, OUTPUTS);
  DECLARE_SHARED(totals, OUTPUTS);
  const Seat seat = find_seat(plan, OUTPUTS, get_group_id(0));
  x += walk_to(x_walk, seat.point);
  y += walk_to(y_walk, seat.point);

  State states[OUTPUTS];
  absorb_terms(states, x, x_terms, plan, seat, task);
  merge_team(states, OUTPUTS, maxima, plan, seat, task, true);

  for (index_t i = seat.worker; i < plan.terms.count; i += seat.workers) {
    const Packet packet = load(x + i * SPAN * x_terms.stride[0], VECTOR);
    FOR(lane, VECTOR) {
      State* const state = &states[lane % OUTPUTS];
#if ELEMENT == Q8
      state->total += TERM(float_at(packet, lane, task.input), state->greatest);
#else
      state->total = add_term(state->total, TERM(float_at(packet, lane, task.input), state->greatest));
#endif
    }
  }
  merge_team(states, OUTPUTS, totals, plan, seat, task, true);
  if (seat.worker >= plan.terms.count) return;

  value_t offsets[OUTPUTS];
  FOR(i, OUTPUTS) offsets[i] = task.log ? log_offset(states[i], task) : 0;
  for (index_t i = seat.worker; i < plan.terms.count; i += seat.workers) {
    const Packet packet = load(x + i * SPAN * x_terms.stride[0], VECTOR);
    value_t values[VECTOR];
    if (task.log) {
      FOR(lane, VECTOR) {
        const float below = states[lane % OUTPUTS].greatest - float_at(packet, lane, task.input);
#if ELEMENT == Q8
        const int fine = (int)below * task.slope + (offsets[lane % OUTPUTS] << 8);
        values[lane] = saturate_steps(-((fine + (1 << 11)) >> 12), task.output);
#else
        values[lane] = -task.beta * below - offsets[lane % OUTPUTS];
#endif
      }
    } else {
      FOR(lane, VECTOR) {
        const State state = states[lane % OUTPUTS];
#if ELEMENT == Q8
        const ulong term = TERM(float_at(packet, lane, task.input), state.greatest);
        values[lane] = saturate_steps((int)((512 * term + state.total) / (2 * state.total)), task.output);
#else
        values[lane] = TERM(float_at(packet, lane, task.input), state.greatest) / state.total.total;
#endif
      }
    }
    store(y + i * SPAN * y_terms.stride[0], values, VECTOR, task.output);
  }
}

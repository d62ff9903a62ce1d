// Softmax or its logarithm along one axis: a team finds its row's maximum, then the sum of its terms, then writes it.

#define LOCAL_TABLE 0

#include "base/common.h"
#include "base/sum.h"
#include "reduce/split_reduction.h"
#include "softmax/row.h"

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

INLINE State add_to_total(State state, total_t term) {
#if ELEMENT == Q8
  state.total += term;
#else
  state.total = add_term(state.total, term);
#endif
  return state;
}

INLINE total_t total_of(State state) {
#if ELEMENT == Q8
  return state.total;
#else
  return state.total.total;
#endif
}

INLINE State merge(State a, State b, Task task) {
  a.greatest = greater_of(a.greatest, b.greatest);
  return add_to_total(a, total_of(b));
}

INLINE State absorb(State state, const Batch* batch, int output, Task task) {
  FOR(i, TERMS) state.greatest = greater_of(state.greatest, input_at(batch->packet[i / SPAN], i % SPAN + output, task));
  return state;
}

#include "reduce/merge.h"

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
      *state = add_to_total(*state, term_of(input_at(packet, lane, task), state->greatest, task, table));
    }
  }
  merge_team(states, OUTPUTS, totals, plan, seat, task, true);
  if (seat.worker >= plan.terms.count) return;

  const Table shares = ELEMENT == Q8 ? table + SHARES : table;
  value_t offsets[OUTPUTS];
  FOR(i, OUTPUTS) offsets[i] = task.log ? log_offset(total_of(states[i]), task) : 0;
  for (index_t i = seat.worker; i < plan.terms.count; i += seat.workers) {
    const Packet packet = load(x + i * SPAN * x_terms.stride[0], VECTOR);
    value_t values[VECTOR];
    FOR(lane, VECTOR) {
      const State state = states[lane % OUTPUTS];
      const float input = input_at(packet, lane, task);
      values[lane] = task.log ? logarithm_of(input, state.greatest, offsets[lane % OUTPUTS], task)
                              : share_of(term_of(input, state.greatest, task, shares), total_of(state), task);
    }
    store(y + i * SPAN * y_terms.stride[0], values, VECTOR, task.output);
  }
}

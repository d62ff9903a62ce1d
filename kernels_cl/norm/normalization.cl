// The normalisations, for lines of any length: each is read once for its statistics and once for its results.

#include "base/common.h"
#include "reduce/split_reduction.h"

#define STEEP 1
#include "norm/normalize.h"

#if ELEMENT == Q8
INLINE State empty_state(Task task) {
  const State state = {0, 0};
  return state;
}

INLINE State merge(State a, State b, Task task) {
  const State state = {a.sum + b.sum, a.squares + b.squares};
  return state;
}

INLINE State absorb(State state, const Batch* batch, int output, Task task) {
  int sum = 0, squares = 0;
  FOR(i, TERMS) {
    const int byte = byte_at(batch->packet[i / SPAN], i % SPAN + output, task);  // The filler is 0.
    sum += byte;
    squares += byte * byte;
  }
  const State part = {sum, squares};
  return merge(state, part, task);
}
#else
INLINE State empty_state(Task task) {
  const State state = {0, 0, 0, 0, task.unit};
  return state;
}

INLINE State in_next_unit(State state) {
  const State next = {state.count, state.mean * UNIT_STEP, state.rest * UNIT_STEP,
                      state.squares * UNIT_STEP * UNIT_STEP, state.unit * UNIT_STEP};
  return next;
}

// The pairwise update of Chan, Golub and LeVeque, for states in one unit.
INLINE State merge_alike(State a, State b) {
  if (a.count == 0) a.mean = b.mean;
  const float count = a.count + b.count;
  const float share = b.count * (1 / fmax(count, 1.0f));
  const float distance = b.count == 0 ? 0 : (b.mean - a.mean) + (b.rest - a.rest);
  const float rest = a.rest + distance * share;
  const float mean = a.mean + rest;
  const State state = {count, mean, rest - (mean - a.mean),
                       a.squares + b.squares + distance * share * a.count * distance, a.unit};
  return state;
}

INLINE State merge(State a, State b, Task task) {
  State state = merge_alike(a, b);
  while (unit_of(a) != unit_of(b) || overflows(state, task)) {
    const float larger = fmax(a.unit, b.unit);
    if (a.unit == larger) a = in_next_unit(a);
    if (b.unit == larger) b = in_next_unit(b);
    state = merge_alike(a, b);
  }
  return state;
}

// A batch is centred on its own mean, so that no outlier can make the squares cancel.
INLINE State absorb_alike(State state, const Batch* batch, int output, Task task) {
  const float unit = unit_of(state);
  State part = {batch->count * SPAN, term_value(batch, 0, output, task.input) * unit, 0, 0, unit};
  float terms[TERMS];
  FOR(i, TERMS) terms[i] = term_value(batch, i, output, task.input) * unit - part.mean;
  FOR(i, TERMS)
    if (is_term(batch, i)) part.rest += terms[i];
  part.rest *= 1 / part.count;
  FOR(i, TERMS)
    if (is_term(batch, i)) part.squares += (terms[i] - part.rest) * (terms[i] - part.rest);
  return merge_alike(state, part);
}

INLINE State absorb(State state, const Batch* batch, int output, Task task) {
  State next = absorb_alike(state, batch, output, task);
  while (overflows(next, task)) {
    state = in_next_unit(state);
    next = absorb_alike(state, batch, output, task);
  }
  return next;
}
#endif

INLINE void finish(State state, global void* y, index_t place, Task task) { ((global State*)y)[place] = state; }

#include "reduce/reduction.h"

// Without `known` states each line has one team, and this is the only kernel: its second reading of the line meets the
// cache. The innermost kept axis may run over the `channels` several times, when the host has folded pixels into it.
KERNEL normalize_terms(Plan plan, Task task, Divisor channels, global const State* restrict known, index_t first_known,
                       Walk known_walk, Divisor lines_per_state, global const value_t* restrict gamma,
                       global const value_t* restrict beta, Walk factors_walk, Walk factors_terms,
                       global const element_t* x, Walk x_walk, Walk x_terms, global element_t* y, Walk y_walk,
                       Walk y_terms) {
  DECLARE_SHARED(shared, OUTPUTS);
  // The groups go backwards, and so do their loops: what was read last is the likeliest to be in the cache still.
  const Seat seat = find_seat(plan, OUTPUTS, get_num_groups(0) - 1 - get_group_id(0));
  x += walk_to(x_walk, seat.point);
  y += walk_to(y_walk, seat.point);

  Point lines[OUTPUTS];
  FOR(i, OUTPUTS) {
    lines[i] = seat.point;
    lines[i].at[0] += i - quotient(seat.point.at[0] + i, channels) * channels.value;
  }
  State states[OUTPUTS];
  if (known) {
    FOR(i, OUTPUTS) states[i] = known[first_known + quotient(walk_to(known_walk, lines[i]), lines_per_state)];
  } else {
    absorb_terms(states, x, x_terms, plan, seat, task);
    merge_team(states, OUTPUTS, shared, plan, seat, task, true);
  }
  if (seat.worker >= plan.terms.count) return;

  Line finished[OUTPUTS];
  FOR(i, OUTPUTS) finished[i] = finish_line(states[i], gamma, beta, walk_to(factors_walk, lines[i]), task);

  const index_t step = BATCH * seat.workers;
  for (index_t first = seat.worker + (plan.terms.count - 1 - seat.worker) / step * step; first >= 0; first -= step) {
    const Batch batch = load_batch(x, plan, x_terms, seat, first, 0);
    FOR(i, BATCH) {
      if (i >= batch.count) continue;
      const index_t term = first + i * seat.workers;
      const index_t factor = walk_to(factors_walk, seat.point) + term_offset(plan, factors_terms, term);
      if (PER_LOAD)
        FOR(k, OUTPUTS) finished[k] = finish_line(states[k], gamma, beta, factor + k * factors_walk.stride[0], task);
      value_t values[VECTOR];
      standardize(values, batch.packet[i], finished, task);
      if (WEIGHS) weigh(values, gamma + factor, beta + factor, factors_terms.stride[0], task);
#if ELEMENT == Q8 && WEIGHS
      FOR(lane, VECTOR) {
        if (!is_steep(finished[lane % OUTPUTS].slope, task)) continue;
        const index_t own = factor + lane % SPAN * factors_terms.stride[0];
        values[lane] = weighed_precisely(states[lane % OUTPUTS], byte_at(batch.packet[i], lane, task), gamma + own,
                                         beta + own, task);
      }
#endif
      store_bytes(y + term_offset(plan, y_terms, term), pack_results(values, task), VECTOR * BYTES);
    }
  }
}

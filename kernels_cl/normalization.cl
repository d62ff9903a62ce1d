// The normalisations, for lines of any length: each is read once for its statistics and once for its results.

#include "common.h"
#include "team.h"

#include "normalize.h"

INLINE State empty_state(Task task) {
  const State state = {0, 0, 0, 0};
  return state;
}

// The pairwise update of Chan, Golub and LeVeque.
INLINE State merge(State a, State b, Task task) {
  if (a.count == 0) a.mean = b.mean;
  const float count = a.count + b.count;
  const float share = b.count * (1 / fmax(count, 1.0f));
  const float distance = b.count == 0 ? 0 : (b.mean - a.mean) + (b.rest - a.rest);
  const float rest = a.rest + distance * share;
  const float mean = a.mean + rest;
  const State state = {count, mean, rest - (mean - a.mean),
                       a.squares + b.squares + distance * share * a.count * distance};
  return state;
}

// A batch is centred on its own mean, so that no outlier can make the squares cancel.
INLINE State absorb(State state, const Batch* batch, int output, Task task) {
  State part = {batch->count * SPAN, term_float(batch, 0, output, task.input), 0, 0};
  float terms[TERMS];
  FOR(i, TERMS) terms[i] = term_float(batch, i, output, task.input) - part.mean;
  FOR(i, TERMS)
    if (is_term(batch, i)) part.rest += terms[i];
  part.rest *= 1 / part.count;
  FOR(i, TERMS)
    if (is_term(batch, i)) part.squares += (terms[i] - part.rest) * (terms[i] - part.rest);
  return merge(state, part, task);
}

INLINE void finish(State state, global void* y, index_t place, Task task) { ((global State*)y)[place] = state; }

#include "reduction.h"

// Without `known` states each line has one team, and this is the only kernel: its second reading of the line meets the
// cache. The innermost kept axis may run over the `channels` several times, when the host has folded pixels into it.
KERNEL normalize_terms(Plan plan, Task task, Divisor channels, global const State* restrict known, index_t first_known,
                       Walk known_walk, Divisor lines_per_state, global const float* restrict gamma,
                       global const float* restrict beta, Walk factors_walk, Walk factors_terms,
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
      float values[VECTOR];
      standardize(values, batch.packet[i], finished, false, task);
      if (PER_TERM) weigh(values, gamma + factor, beta + factor, factors_terms.stride[0]);
      store_bytes(y + term_offset(plan, y_terms, term), pack_results(values, task.output.zero, task), VECTOR * BYTES);
    }
  }
}

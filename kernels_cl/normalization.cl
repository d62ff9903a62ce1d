// The normalisations, in the units of `in_kernel_units` in ops/normalization.hpp. A line is an output of team.h: the
// terms that have one mean.
//
//   PER_TERM   Whether gamma and beta vary along a line. An item's lines then share them.
//   FUNCTIONS  Whether the activation may be more than a clamp.

#include "common.h"

#include "activation.h"
#include "team.h"

// In the order of Statistics.
enum { MOMENTS, LENGTH, GIVEN };

typedef struct {
  uint filler;
  Coding input, output;
  int statistics;
  float epsilon;
  float gain;  // Gamma, if the kernel gets none.
  Clamp bounds;
  Function function;
} Task;

// The mean is `mean + rest`: in one float, each merge would add a rounding of the mean's size, not of the deviation's.
typedef struct __attribute__((aligned(16))) {
  float count, mean, rest, squares;
} State;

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

INLINE value_t round_result(float value, Clamp bounds) {
#if ELEMENT == Q8
  // Adding 1.5 * 2^23 leaves the nearest integer in the mantissa.
  return as_int(fmin(fmax(value, (float)bounds.lower), (float)bounds.upper) + 0x1.8p23f) - 0x4b400000;
#else
  return activate(value, bounds);
#endif
}

// Applies the gamma and beta of one load's terms. If those run along it, they are aligned as it is.
INLINE void weigh(float* values, global const float* gamma, global const float* beta, index_t first, index_t step) {
  if (SPAN < 4 || step == 0) {
    FOR(lane, VECTOR) values[lane] = values[lane] * gamma[first] + beta[first];
    return;
  }
  FOR(quad, VECTOR / 4) {
    const Packet gammas = load_bytes(gamma + first + 4 * quad, 16);
    const Packet betas = load_bytes(beta + first + 4 * quad, 16);
    FOR(i, 4) values[4 * quad + i] = values[4 * quad + i] * as_float(gammas.word[i]) + as_float(betas.word[i]);
  }
}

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

  float mean[OUTPUTS], scale[OUTPUTS], shift[OUTPUTS];
  FOR(i, OUTPUTS) {
    const State state = states[i];
    const bool centred = task.statistics != LENGTH;
    const float centre = state.mean + state.rest;
    const float square = centred ? state.squares / state.count + task.epsilon
                                 : at_least(state.squares + state.count * centre * centre, task.epsilon);
    const index_t factor = walk_to(factors_walk, lines[i]);
    const bool weighted = !PER_TERM && gamma;
    // A constant line gives beta even where the scale is beyond floats.
    scale[i] = (weighted ? gamma[factor] : task.gain) * (task.statistics == GIVEN ? 1 : rsqrt(square));
    scale[i] = at_most(at_least(scale[i], -FLT_MAX), FLT_MAX);
    mean[i] = centred ? state.mean : 0;
    shift[i] = (weighted ? beta[factor] : 0) - (centred ? state.rest : 0) * scale[i];
  }

  const index_t step = BATCH * seat.workers;
  for (index_t first = seat.worker + (plan.terms.count - 1 - seat.worker) / step * step; first >= 0; first -= step) {
    const Batch batch = load_batch(x, plan, x_terms, seat, first, 0);
    FOR(i, BATCH) {
      if (i >= batch.count) continue;
      const index_t term = first + i * seat.workers;
      float results[VECTOR];
      FOR(lane, VECTOR) {
        const float centred = float_at(batch.packet[i], lane, task.input) - mean[lane % OUTPUTS];
        results[lane] = centred * scale[lane % OUTPUTS] + shift[lane % OUTPUTS];
      }
#if PER_TERM
      weigh(results, gamma, beta, walk_to(factors_walk, seat.point) + term_offset(plan, factors_terms, term),
            factors_terms.stride[0]);
#endif
#if FUNCTIONS
      apply_function(results, VECTOR, task.function);
#endif
      value_t values[VECTOR];
      FOR(lane, VECTOR) values[lane] = round_result(results[lane], task.bounds);
      store(y + term_offset(plan, y_terms, term), values, VECTOR, task.output);
    }
  }
}

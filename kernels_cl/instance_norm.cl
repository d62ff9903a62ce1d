// Instance normalisation. 8-bit planes are normalised in steps: the host scales epsilon, gamma and beta to match.

#include "common.h"
#include "team.h"

typedef struct {
  uint filler;
  Coding input, output;
  float epsilon;
  Clamp bounds;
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

// If each plane has one team `alone`, this is the only kernel, and its second reading of the plane meets the cache.
// Otherwise `gather` and `combine` have left each plane's state in `planes`. The innermost kept axis may run over the
// `channels` several times, when the host has folded pixels into it.
KERNEL normalize_planes(Plan plan, Task task, int alone, Divisor channels, global const State* restrict planes,
                        Walk planes_walk, global const float2* restrict affine, Walk affine_walk,
                        global const element_t* x, Walk x_walk, Walk x_terms, global element_t* y, Walk y_walk,
                        Walk y_terms) {
  DECLARE_SHARED(shared, OUTPUTS);
  // The groups go backwards, and so do their loops: what was read last is the likeliest to be in the cache still.
  const Seat seat = find_seat(plan, OUTPUTS, get_num_groups(0) - 1 - get_group_id(0));
  x += walk_to(x_walk, seat.point);
  y += walk_to(y_walk, seat.point);

  Point outputs[OUTPUTS];
  FOR(i, OUTPUTS) {
    outputs[i] = seat.point;
    outputs[i].at[0] += i - quotient(seat.point.at[0] + i, channels) * channels.value;
  }
  State states[OUTPUTS];
  if (alone) {
    absorb_terms(states, x, x_terms, plan, seat, task);
    merge_team(states, OUTPUTS, shared, plan, seat, task, true);
  } else {
    FOR(i, OUTPUTS) states[i] = planes[walk_to(planes_walk, outputs[i])];
  }
  if (seat.worker >= plan.terms.count) return;

  float scale[OUTPUTS], shift[OUTPUTS];
  FOR(i, OUTPUTS) {
    const float2 gamma_beta = affine[walk_to(affine_walk, outputs[i])];
    scale[i] = gamma_beta.x * rsqrt(states[i].squares / states[i].count + task.epsilon);
    shift[i] = gamma_beta.y - states[i].rest * scale[i];
  }

  const index_t step = BATCH * seat.workers;
  for (index_t first = seat.worker + (plan.terms.count - 1 - seat.worker) / step * step; first >= 0; first -= step) {
    const Batch batch = load_batch(x, plan, x_terms, seat, first, 0);
    FOR(i, BATCH) {
      value_t values[VECTOR];
      FOR(lane, VECTOR) {
        const float centered = float_at(batch.packet[i], lane, task.input) - states[lane % OUTPUTS].mean;
        values[lane] = round_result(centered * scale[lane % OUTPUTS] + shift[lane % OUTPUTS], task.bounds);
      }
      if (i < batch.count) store(y + term_offset(plan, y_terms, first + i * seat.workers), values, VECTOR, task.output);
    }
  }
}

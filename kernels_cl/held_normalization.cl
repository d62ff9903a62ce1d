// The normalisations, for lines that stay in registers.
//
//   POOL  How many lines, side by side, have one mean: 1, or a multiple of OUTPUTS.

#include "common.h"
#include "products.h"
#include "team.h"

#include "held.h"
#include "normalize.h"

#define MEANS (POOL > 1 ? 1 : OUTPUTS)
#define FOR_HELD(i, lane) \
  FOR_LOADS(i, batch)     \
    FOR(lane, VECTOR)

#if ELEMENT == Q8
// Sums of signed bytes and of their squares are exact, so one pass does.
INLINE void measure(State* states, Batch* batch, Packet first, Plan plan, Task task, local Room* room) {
  uint sums[2 * MEANS];
  FOR(k, 2 * MEANS) sums[k] = 0;
  FOR_HELD(i, lane) {
    const uint word = batch->packet[i].word[lane / 4] ^ task.input.flip ^ 0x80808080u;
    if (MEANS == 1 && VECTOR >= 4) {
      if (lane % 4 == 0)
        sums[0] = multiply_add(word, 0x01010101u, sums[0]), sums[1] = multiply_add(word, word, sums[1]);
    } else {
      const int value = (char)(word >> lane % 4 * 8);
      sums[lane % MEANS] += value;
      sums[MEANS + lane % MEANS] += value * value;
    }
  }
  share(sums, 2 * MEANS, INTEGER_SUM, MEMBERS, room);
  const int count = plan.terms.count * SPAN * POOL;
  const float inverse = 1 / (float)count;
  FOR(k, OUTPUTS) {
    // Around a whole number near the mean the sums are small, so nothing cancels.
    const int sum = sums[k % MEANS];
    const int mean = convert_int_rte(sum * inverse);
    const int excess = sum - mean * count;
    const uint squares = sums[MEANS + k % MEANS] - (uint)mean * (uint)(sum + excess);
    const State state = {count, mean + 128 - task.input.zero, excess * inverse, squares - excess * inverse * excess};
    states[k] = state;
  }
}
#else
// The first pass starts from the line's `first` term, so that a constant line has an exact mean. The second finds the
// squares, and what the first has lost.
INLINE void measure(State* states, Batch* batch, Packet first, Plan plan, Task task, local Room* room) {
  const float count = plan.terms.count * SPAN * POOL;
  const float inverse = 1 / count;
  float means[MEANS], sums[2 * MEANS];
  FOR(k, MEANS) means[k] = value_at(first, k, task.input), sums[k] = 0;
  FOR_HELD(i, lane) sums[lane % MEANS] += value_at(batch->packet[i], lane, task.input) - means[lane % MEANS];
  share_floats(sums, MEANS, FLOAT_SUM, room);
  FOR(k, MEANS) means[k] += sums[k] * inverse;
  if (!ROOMY) forget(batch, plan);

  float rests[VECTOR], squares[VECTOR];
  FOR(lane, VECTOR) rests[lane] = squares[lane] = 0;
  FOR_HELD(i, lane) {
    const float distance = value_at(batch->packet[i], lane, task.input) - means[lane % MEANS];
    rests[lane] += distance;
    squares[lane] += distance * distance;
  }
  FOR(lane, VECTOR) {
    sums[lane % MEANS] = lane < MEANS ? rests[lane] : sums[lane % MEANS] + rests[lane];
    sums[MEANS + lane % MEANS] = lane < MEANS ? squares[lane] : sums[MEANS + lane % MEANS] + squares[lane];
  }
  share_floats(sums, 2 * MEANS, FLOAT_SUM, room);
  FOR(k, OUTPUTS) {
    const float rest = sums[k % MEANS] * inverse;
    const State state = {count, means[k % MEANS], rest, at_least(sums[MEANS + k % MEANS] - rest * sums[k % MEANS], 0)};
    states[k] = state;
  }
}
#endif

KERNEL normalize_lines(Plan plan, Task task, global const float* restrict gamma, global const float* restrict beta,
                       Walk factors_walk, Walk factors_terms, global const element_t* x, Walk x_walk, Walk x_terms,
                       global element_t* y, Walk y_walk, Walk y_terms) {
  local Room room;
  const Seat seat = find_held_seat(plan);
  const Place from = find_place((global element_t*)x, x_walk, x_terms, plan, seat, &room);
  const Place to = find_place(y, y_walk, y_terms, plan, seat, &room);
  Packet first = repeat_word(0);
  if (ELEMENT != Q8 && seat.active) first = load(from.line + (STAGED ? from.start : -(seat.point.at[0] % POOL)), MEANS);
  Batch batch = hold(from, 0);
  State states[OUTPUTS];
  measure(states, &batch, first, plan, task, &room);
  if (!ROOMY) forget(&batch, plan);

  const index_t factor = walk_to(factors_walk, seat.point);
  Line lines[OUTPUTS];
  FOR(i, OUTPUTS) lines[i] = finish_line(states[i], gamma, beta, factor + i * factors_walk.stride[0], task);
  Place results = to;
  long place = factor;
  if (seat.active)
    FOR_LOADS(i, &batch) {
      advance(&results, i);
      place += step_to(i, plan, factors_terms, seat);
      const Packet packet =
          normalize(batch.packet[i], lines, ELEMENT == Q8, gamma + place, beta + place, factors_terms.stride[0], task);
      put(results, i, 0, packet, VECTOR);
    }
  release(to);
}

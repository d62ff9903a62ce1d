// The normalisations, for lines that stay in registers.
//
//   POOL     How many lines, side by side, have one mean: 1, or a multiple of OUTPUTS.
//   FACTORS  If it WEIGHS, where gamma and beta come from: ANYWHERE; IN_A_ROW, if all lines have the same ones and
//            those follow one another; or a LOCAL_COPY of that row, for lines that lie side by side.

#include "base/common.h"
#include "base/products.h"
#include "reduce/split_reduction.h"

#include "reduce/in_registers.h"

#define STEEP 0
#include "norm/normalize.h"

#define ANYWHERE 0
#define IN_A_ROW 1
#define LOCAL_COPY 2

#define MEANS (POOL > 1 ? 1 : OUTPUTS)
#define FOR_KEPT(i, lane) \
  FOR_LOADS(i, batch)     \
    FOR(lane, VECTOR)

#if ELEMENT == Q8
INLINE void add_terms(uint* sums, uint word) {
  sums[0] = multiply_add(word, 0x01010101u, sums[0]);
  sums[MEANS] = multiply_add(word, word, sums[MEANS]);
}

// Sums of signed bytes and of their squares are exact, so one pass does.
INLINE void measure(State* states, Batch* batch, Packet first, Plan plan, Task task, local Room* room) {
  uint sums[2 * MEANS];
  FOR(k, 2 * MEANS) sums[k] = 0;
  const uint flip = task.input.flip ^ 0x80808080u;
  if (MEANS > 1) {
    // Four loads make a word of each line.
    FOR(i, CEIL_DIV(BATCH, 4)) {
      Packet loads = repeat_word(0);
      FOR(k, 4)
        if (4 * i + k < BATCH && is_kept(batch, 4 * i + k)) loads.word[k] = batch->packet[4 * i + k].word[0] ^ flip;
      FOR(k, MEANS) add_terms(sums + k, transpose_bytes(loads).word[k]);
    }
  } else {
    FOR_LOADS(i, batch)
      FOR(k, CEIL_DIV(VECTOR, 4))
        add_terms(sums, (batch->packet[i].word[k] ^ flip) & (VECTOR == 1 ? 0xff : 0xffffffff));
  }
  share(sums, 2 * MEANS, INTEGER_SUM, MEMBERS, room);
  const int count = plan.terms.count * SPAN * POOL;
  FOR(k, OUTPUTS) {
    const int sum = sums[k % MEANS];
    const State state = {sum + 128 * count, sums[MEANS + k % MEANS] + 256L * (sum + 64 * count)};
    states[k] = state;
  }
}
#else
// Halves take an instruction to unpack, so their first pass reads one load in four. The mean of a fifth of the terms is
// within two deviations of the whole one, which leaves little to cancel in the second pass.
#define SAMPLES (ELEMENT == F16 && BATCH > 4)

INLINE bool is_sampled(int load) { return !SAMPLES || (load % 4 == 0 && load < BATCH - 1); }

INLINE float distance_to(const float* means, const State* states, Packet packet, int lane, Task task) {
  return value_at(packet, lane, task.input) * unit_of(states[lane % MEANS]) - means[lane % MEANS];
}

// The first pass starts from the line's `first` term, so that a constant line has an exact mean. The second finds the
// squares, and what the first has lost. The states come with their units.
INLINE void measure_in_units(State* states, Batch* batch, Packet first, Plan plan, Task task, local Room* room) {
  const float count = plan.terms.count * SPAN * POOL;
  const float inverse = 1 / count;
  float means[MEANS], sums[2 * MEANS];
  FOR(k, MEANS) means[k] = value_at(first, k, task.input) * unit_of(states[k]), sums[k] = 0;
  FOR_KEPT(i, lane)
    if (is_sampled(i)) sums[lane % MEANS] += distance_to(means, states, batch->packet[i], lane, task);
  share_floats(sums, MEANS, FLOAT_SUM, room);
  FOR(k, MEANS)
    means[k] += sums[k] * (SAMPLES ? 1.0f / (CEIL_DIV(BATCH - 1, 4) * ITEMS_PER_OUTPUT * SPAN * POOL) : inverse);
  if (!ROOMY) forget(batch, plan);

  float rests[VECTOR], squares[VECTOR];
  FOR(lane, VECTOR) rests[lane] = squares[lane] = 0;
  FOR_KEPT(i, lane) {
    const float distance = distance_to(means, states, batch->packet[i], lane, task);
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
    const State state = {count, means[k % MEANS], rest, at_least(sums[MEANS + k % MEANS] - rest * sums[k % MEANS], 0),
                         states[k].unit};
    states[k] = state;
  }
}

INLINE void measure(State* states, Batch* batch, Packet first, Plan plan, Task task, local Room* room) {
  FOR(k, OUTPUTS) states[k].unit = task.unit;
  uint again;
  do {
    measure_in_units(states, batch, first, plan, task, room);
    again = 0;
    FOR(k, OUTPUTS)
      if (overflows(states[k], task)) states[k].unit *= UNIT_STEP, again = 1;
  } while (ELEMENT == F32 && vote(again, room));
}
#endif

// An item's share of the LOCAL_COPY.
#define COPIES CEIL_DIV(BATCH* ITEMS_PER_OUTPUT, GROUP)

// Each load's gamma and beta would otherwise wait for memory in their turn.
INLINE void fetch_factors(value_pair* copies, global const value_t* gamma, global const value_t* beta, index_t terms) {
  const index_t sector = get_global_id(0);
  if (FACTORS == IN_A_ROW && sector < CEIL_DIV(terms, 8)) warm(gamma + 8 * sector), warm(beta + 8 * sector);
  if (FACTORS == LOCAL_COPY)
    FOR(i, COPIES) {
      const index_t term = min((index_t)(i * GROUP + get_local_id(0)), terms - 1);
      copies[i] = (value_pair)(gamma[term], beta[term]);
    }
}

KERNEL normalize_lines(Plan plan, Task task, global const value_t* restrict gamma, global const value_t* restrict beta,
                       Walk factors_walk, Walk factors_terms, global const element_t* x, Walk x_walk, Walk x_terms,
                       global element_t* y, Walk y_walk, Walk y_terms) {
  local Room room;
  const Seat seat = find_register_seat(plan);
  const Place from = find_place((global element_t*)x, x_walk, x_terms, plan, seat, &room);
  const Place to = find_place(y, y_walk, y_terms, plan, seat, &room);
  local value_pair pairs[FACTORS == LOCAL_COPY ? COPIES * GROUP : 1];
  value_pair copies[COPIES];
  const index_t factor = walk_to(factors_walk, seat.point);
  fetch_factors(copies, gamma, beta, plan.terms.count * SPAN);
  Packet first = repeat_word(0);
  if (ELEMENT != Q8 && seat.active) first = load(from.line + (STAGED ? from.start : -(seat.point.at[0] % POOL)), MEANS);
  Batch batch = hold(from, 0);
  if (FACTORS == LOCAL_COPY) {
    FOR(i, COPIES) pairs[i * GROUP + get_local_id(0)] = copies[i];
    if (MEMBERS < 32) barrier(CLK_LOCAL_MEM_FENCE);  // Larger teams meet in `measure`.
  }
  State states[OUTPUTS];
  measure(states, &batch, first, plan, task, &room);
  if (!ROOMY) forget(&batch, plan);

  if (FACTORS == IN_A_ROW) factors_terms.stride[0] = 1;
  Line lines[OUTPUTS];
  FOR(i, OUTPUTS) lines[i] = finish_line(states[i], gamma, beta, factor + i * factors_walk.stride[0], task);
  Place results = to;
  long place = factor;
  if (seat.active)
    FOR_LOADS(i, &batch) {
      advance(&results, i);
      place += step_to(i, plan, factors_terms, seat);
      if (PER_LOAD)
        FOR(k, OUTPUTS) lines[k] = finish_line(states[k], gamma, beta, place + k * factors_walk.stride[0], task);
      value_t values[VECTOR];
      standardize(values, batch.packet[i], lines, task);
      if (FACTORS == LOCAL_COPY) {
        const value_pair pair = (pairs + seat.worker)[i * ITEMS_PER_OUTPUT];
        FOR(lane, VECTOR) values[lane] = weighed(values[lane], pair.x, pair.y, task);
      } else if (WEIGHS) {
        weigh(values, gamma + place, beta + place, factors_terms.stride[0], task);
      }
      put(results, i, 0, pack_results(values, task), VECTOR);
    }
  release(to);
}

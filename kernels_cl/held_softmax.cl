// Softmax or its logarithm, for rows that stay in registers.
//
// Bytes go through floats too, which is several times as fast as their table of 41-bit terms. The floats give a bound
// on either side of each result. In about one row of 300 two bounds round apart, and the table settles that row.

#include "common.h"
#include "softmax_row.h"
#include "team.h"

#include "held.h"

// The most by which a share's estimate is off, in units of 2^-24: 21 for a term that can reach half a step, 29 for the
// terms of the sum, 39 for its additions and 8 for the division, if exp2 is 4 ulp off and a row has 2^15 terms.
#define SLACK (100 * 0x1p-24f)

typedef struct {
  float greatest, total;
  uint doubt;  // Not 0 if a result of this item's may be a step off.
} Row;

INLINE float input_of(const Batch* batch, int term, int output, Task task) {
  return input_at(batch->packet[term / SPAN], term % SPAN + output, task);
}

INLINE void find_maxima(Row* rows, const Batch* batch, Task task, local Room* room) {
  float greatest[OUTPUTS];
  FOR(k, OUTPUTS) {
    greatest[k] = input_of(batch, 0, k, task);
    FOR(i, TERMS) greatest[k] = greater_of(greatest[k], input_of(batch, i, k, task));
  }
  share_floats(greatest, OUTPUTS, GREATEST, room);
  FOR(k, OUTPUTS) rows[k].greatest = greatest[k];
}

// In eights, which keeps the chains of additions short.
INLINE void find_totals(Row* rows, const Batch* batch, Task task, local Room* room) {
  float totals[OUTPUTS];
  FOR(k, OUTPUTS) {
    float part = 0;
    totals[k] = 0;
    FOR(i, TERMS) {
      const float term = is_held(batch, i / SPAN) ? float_term(input_of(batch, i, k, task), rows[k].greatest, task) : 0;
      part = i % 8 == 0 ? term : part + term;
      if (i % 8 == 7 || i == TERMS - 1) totals[k] += part;
    }
  }
  share_floats(totals, OUTPUTS, FLOAT_SUM, room);
  FOR(k, OUTPUTS) rows[k].total = totals[k], rows[k].doubt = 0;
}

#if ELEMENT == Q8

INLINE int estimate_offset(Row* row, Task task) {
  const float factor = ldexp((float)task.to_offset.mantissa, task.to_offset.exponent - 7);
  const float logarithm = log2(row->total);
  const int lower = (int)clamp((logarithm - 3 * SLACK) * factor + 0.5f, 0.0f, (float)LARGEST_OFFSET);
  const int upper = (int)clamp((logarithm + 3 * SLACK) * factor + 0.5f, 0.0f, (float)LARGEST_OFFSET);
  row->doubt = lower ^ upper;
  return upper;
}

INLINE Packet estimate_shares(Packet packet, Row* rows, Task task) {
  const float zero = ROUNDER + stored_zero(task.output);
  uint words[VECTOR];
  FOR(lane, VECTOR) {
    Row* const row = rows + lane % OUTPUTS;
    const float term = float_term(input_at(packet, lane, task), row->greatest, task);
    const float inverse = 256 / row->total;
    const float lower = term * (inverse * (1 - SLACK)) + zero;
    const float upper = term * (inverse * (1 + SLACK)) + zero;
    row->doubt |= as_uint(lower) ^ as_uint(upper);
    words[lane] = as_uint(fmin(upper, zero + (255 - task.output.zero)));
  }
  return take_bytes(words, VECTOR, 0, 0);
}

// Writes one output's results again, if they are in doubt. All the items of `vote` call it.
INLINE void settle(Place y, Row row, const Batch* batch, int output, Task task, Table table) {
  ulong total = 0;
  FOR(i, TERMS)
    if (is_held(batch, i / SPAN)) total += term_of(input_of(batch, i, output, task), row.greatest, task, table);
  uint halves[2] = {total & 0xffffff, total >> 24};  // Neither can overflow in a group.
  share(halves, 2, INTEGER_SUM, MEMBERS, y.room);
  total = halves[0] + ((ulong)halves[1] << 24);
  if (!row.doubt) return;

  const int offset = task.log ? log_offset(total, task) : 0;
  FOR(i, TERMS) {
    const float input = input_of(batch, i, output, task);
    const int result = task.log ? logarithm_of(input, row.greatest, offset, task)
                                : share_of(term_of(input, row.greatest, task, table), total, task);
    if (i % SPAN == 0) advance(&y, i / SPAN);
    if (is_held(batch, i / SPAN)) put(y, i / SPAN, i % SPAN + output, pack(&result, 1, task.output), 1);
  }
}

#else

INLINE float estimate_offset(Row* row, Task task) { return log_offset(row->total, task); }

INLINE Packet estimate_shares(Packet packet, Row* rows, Task task) {
  float values[VECTOR];
  FOR(lane, VECTOR) {
    const Row row = rows[lane % OUTPUTS];
    values[lane] = share_of(float_term(input_at(packet, lane, task), row.greatest, task), row.total, task);
  }
  return pack(values, VECTOR, task.output);
}

#endif

INLINE void put_logarithms(Place y, Row* rows, const Batch* batch, Task task) {
  value_t offsets[OUTPUTS];
  FOR(k, OUTPUTS) offsets[k] = estimate_offset(rows + k, task);
  FOR_LOADS(i, batch) {
    value_t values[VECTOR];
    FOR(lane, VECTOR) {
      const int k = lane % OUTPUTS;
      values[lane] = logarithm_of(input_at(batch->packet[i], lane, task), rows[k].greatest, offsets[k], task);
    }
    advance(&y, i);
    put(y, i, 0, pack(values, VECTOR, task.output), VECTOR);
  }
}

INLINE void put_shares(Place y, Row* rows, const Batch* batch, Task task) {
  FOR_LOADS(i, batch) {
    advance(&y, i);
    put(y, i, 0, estimate_shares(batch->packet[i], rows, task), VECTOR);
  }
}

KERNEL softmax(Plan plan, Task task, global const ulong* restrict table, global const element_t* x, Walk x_walk,
               Walk x_terms, global element_t* y, Walk y_walk, Walk y_terms) {
  local Room room;
  const Seat seat = find_held_seat(plan);
  const Place from = find_place((global element_t*)x, x_walk, x_terms, plan, seat, &room);
  const Place to = find_place(y, y_walk, y_terms, plan, seat, &room);
  Batch batch = hold(from, task.filler);

  Row rows[OUTPUTS];
  find_maxima(rows, &batch, task, &room);
  if (!ROOMY) forget(&batch, plan);
  find_totals(rows, &batch, task, &room);
  if (!ROOMY) forget(&batch, plan);

  if (seat.active && task.log) {
    forget(&batch, plan);
    put_logarithms(to, rows, &batch, task);
  } else if (seat.active) {
    put_shares(to, rows, &batch, task);
  }

#if ELEMENT == Q8
  uint doubts = 0;
  FOR(k, OUTPUTS) doubts |= (rows[k].doubt != 0) << k;
  doubts = vote(doubts, &room);
  if (doubts) {
    forget(&batch, plan);
    FOR(k, OUTPUTS)
      if (doubts >> k & 1) settle(to, rows[k], &batch, k, task, table);
  }
#endif
  release(to);
}

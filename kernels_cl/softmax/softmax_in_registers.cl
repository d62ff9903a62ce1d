// Softmax or its logarithm, for rows that stay in registers.
//
//   LOG  Which of the two.

// Teams that span warps are large enough to pay for a copy of the table.
#define LOCAL_TABLE (ELEMENT == Q8 && MEMBERS >= 32)

#include "base/common.h"
#include "reduce/split_reduction.h"
#include "softmax/row.h"

#include "reduce/in_registers.h"

// An item's share of its rows.
typedef struct {
  Batch batch;
  float greatest[OUTPUTS], total[OUTPUTS];
} Rows;

#if ELEMENT == Q8
#include "softmax/bytes_in_registers.h"
#else

INLINE void find_maxima(Rows* rows, Task task, local Room* room) {
  FOR(i, BATCH)
    FOR(lane, VECTOR) {
      const float input = input_at(rows->batch.packet[i], lane, task);
      float* const greatest = rows->greatest + lane % OUTPUTS;
      *greatest = i == 0 && lane < OUTPUTS ? input : greater_of(*greatest, input);
    }
  share_floats(rows->greatest, OUTPUTS, GREATEST, room);
}

INLINE float term_at(const Rows* rows, int load, int lane, Task task) {
  return term_of(input_at(rows->batch.packet[load], lane, task), rows->greatest[lane % OUTPUTS], task, 0);
}

INLINE void put_results(Place y, Rows* rows, Task task, Table terms, global const ulong* table) {
  if (!y.seat.active) return;
  float offsets[OUTPUTS];
  FOR(k, OUTPUTS) offsets[k] = log_offset(rows->total[k], task);
  FOR_LOADS(i, &rows->batch) {
    float values[VECTOR];
    FOR(lane, VECTOR) {
      const int k = lane % OUTPUTS;
      values[lane] =
          LOG ? logarithm_of(input_at(rows->batch.packet[i], lane, task), rows->greatest[k], offsets[k], task)
              : share_of(term_at(rows, i, lane, task), rows->total[k], task);
    }
    advance(&y, i);
    put(y, i, 0, pack(values, VECTOR, task.output), VECTOR);
  }
}

#endif

// In eights, which keeps the chains of additions short.
INLINE void find_totals(Rows* rows, Task task, local Room* room) {
  FOR(k, OUTPUTS) {
    float part = 0;
    rows->total[k] = 0;
    FOR(i, TERMS) {
      const float term = is_kept(&rows->batch, i / SPAN) ? term_at(rows, i / SPAN, i % SPAN + k, task) : 0;
      part = i % 8 == 0 ? term : part + term;
      if (i % 8 == 7 || i == TERMS - 1) rows->total[k] += part;
    }
  }
  share_floats(rows->total, OUTPUTS, FLOAT_SUM, room);
}

KERNEL softmax(Plan plan, Task task, global const ulong* restrict table, global const element_t* x, Walk x_walk,
               Walk x_terms, global element_t* y, Walk y_walk, Walk y_terms) {
  local Room room;
  const Seat seat = find_register_seat(plan);
  const Place from = find_place((global element_t*)x, x_walk, x_terms, plan, seat, &room);
  const Place to = find_place(y, y_walk, y_terms, plan, seat, &room);
  Rows rows;
#if LOCAL_TABLE
  local ulong terms[256];
  ulong copied[256 / GROUP];  // They are on their way while the rows are.
  FOR(i, 256 / GROUP) copied[i] = table[i * GROUP + get_local_id(0)];
  rows.batch = hold(from, task.filler);
  FOR(i, 256 / GROUP) terms[i * GROUP + get_local_id(0)] = copied[i];
#else
  const Table terms = table;
  rows.batch = hold(from, task.filler);
#endif
  find_maxima(&rows, task, &room);
  if (!ROOMY && ELEMENT != Q8) forget(&rows.batch, plan);
  find_totals(&rows, task, &room);
  if (!ROOMY) forget(&rows.batch, plan);
  put_results(to, &rows, task, terms, table);
  release(to);
}

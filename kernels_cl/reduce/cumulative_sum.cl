// Running sums. A team of neighbouring items walks a segment of a line, DEPTH elements for each item at a time. If a
// line has several segments, a first launch leaves their totals for the second.
//
//   DEPTH     See above.
//   INTEGERS  Whether the elements are S32, which wraps.
//   TEAMS     Whether a team may be more than one item, and so needs local memory.

#include "base/common.h"
#include "base/sum.h"
#include "reduce/lines.h"

#if INTEGERS
typedef uint term_t;
typedef struct {
  uint total, excess;
} Total;
INLINE Total add(Total sum, uint term) {
  sum.total += term;
  return sum;
}
INLINE uint read_term(global const element_t* from) { return *from; }
INLINE void write_sum(global element_t* to, uint sum) { *to = sum; }
#else
typedef float term_t;
typedef Sum Total;
INLINE Total add(Total sum, float term) { return add_term(sum, term); }
INLINE float read_term(global const element_t* from) { return value_at(load(from, 1), 0, (Coding){0, 0}); }
INLINE void write_sum(global element_t* to, float sum) { store(to, &sum, 1, (Coding){0, 0}); }
#endif

// Teams have 1 << shift items, and are numbered through the lines, then through the segments.
typedef struct {
  Grid grid;
  Divisor lines;
  index_t length, segment, segments, shift;
  Lines x, y;
} Task;

KERNEL cumulative_sum(Task task, int exclusive, int writes, global const element_t* x, global element_t* y,
                      global term_t* totals) {
  const int team = TEAMS ? 1 << task.shift : 1;
  const int member = get_local_id(0) & (team - 1);
  const index_t id = get_global_id(0) >> task.shift;
  const index_t segment = quotient(id, task.lines);
  const index_t line = id - segment * task.lines.value;
  const Point point = unravel(task.grid, line);
  // A team past the last segment has no elements, but keeps to the barriers.
  const bool real = segment < task.segments;
  const index_t begin = real ? segment * task.segment : 0;
  const index_t count = real ? min(task.segment, task.length - begin) : 0;
  global const element_t* const from = x + line_at(task.x, point, begin);
  global element_t* const to = y + line_at(task.y, point, begin);

  Total carry = {0, 0};
  for (index_t i = 0; writes && real && i < segment; ++i) carry = add(carry, totals[i * task.lines.value + line]);

#if TEAMS
  local term_t shared[GROUP];
  local term_t* const parts = shared + (get_local_id(0) - member);
#endif
  for (index_t done = 0; done < task.segment; done += team * DEPTH) {
    const index_t first = done + member * DEPTH;
    term_t sums[DEPTH + 1];
    sums[0] = 0;
    FOR(i, DEPTH) sums[i + 1] = sums[i] + (first + i < count ? read_term(from + (first + i) * task.x.step) : 0);

    term_t before = 0;
    term_t all = sums[DEPTH];
#if TEAMS
    parts[member] = all;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int gap = 1; gap < team; gap *= 2) {
      if (member >= gap) all += parts[member - gap];
      barrier(CLK_LOCAL_MEM_FENCE);
      parts[member] = all;
      barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (member > 0) before = parts[member - 1];
    all = parts[team - 1];
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    FOR(i, DEPTH) {
      if (writes && first + i < count)
        write_sum(to + (first + i) * task.y.step, carry.total + (before + (exclusive ? sums[i] : sums[i + 1])));
    }
    carry = add(carry, all);
  }
  if (!writes && real && member == 0) totals[id] = carry.total;
}

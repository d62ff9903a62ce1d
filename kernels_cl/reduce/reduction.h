// The two kernels of a reduction. Besides what reduce/merge.h asks for, the including file defines
//
//   void finish(State, global void* y, index_t place, Task)
//
// The host may define KNOWN_KIND, as -1 unless it is the task's `kind`. Then each column has one team, of
// 2^KNOWN_SHIFT.

#include "reduce/merge.h"

KERNEL gather(Plan plan, Task task, global const element_t* restrict x, Walk x_walk, Walk x_terms, global State* parts,
              global void* y, Walk y_walk) {
  DECLARE_SHARED(shared, OUTPUTS);
#if defined(KNOWN_KIND) && KNOWN_KIND >= 0
  task.kind = KNOWN_KIND;
  plan.shift = KNOWN_SHIFT;
  plan.by_rows = false;
  plan.teams.size[1] = (Divisor){1, 0, 0};
#endif
  const Seat seat = find_seat(plan, OUTPUTS, get_group_id(0));
  State states[OUTPUTS];
  absorb_terms(states, x + walk_to(x_walk, seat.point), x_terms, plan, seat, task);
  merge_team(states, OUTPUTS, shared, plan, seat, task, false);
  if (!seat.active || seat.member != 0) return;
  if (plan.teams.size[1].value == 1) {
    FOR(i, OUTPUTS) finish(states[i], y, walk_to(y_walk, seat.point) + i * y_walk.stride[0], task);
  } else {
    FOR(i, OUTPUTS) parts[seat.team * OUTPUTS + i] = states[i];
  }
}

KERNEL combine(Plan plan, Task task, global const State* parts, Walk parts_walk, global void* y, Walk y_walk) {
  DECLARE_SHARED(shared, 1);
  const Seat seat = find_seat(plan, 1, get_group_id(0));
  State states[1] = {absorb_states(parts, parts_walk, plan, seat, task)};  // Mesa 22 crashes on `(&state)[0]` here.
  merge_team(states, 1, shared, plan, seat, task, false);
  if (seat.active && seat.member == 0) finish(states[0], y, walk_to(y_walk, seat.point), task);
}

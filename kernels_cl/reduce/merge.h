// The steps of a reduction over the teams of reduce/split_reduction.h. The including file first defines
//
//   State                                           What is known of some of an output's terms.
//   Task                                            Its own arguments, `uint filler` among them.
//   State empty_state(Task)
//   State absorb(State, const Batch*, int output, Task)
//   State merge(State, State, Task)

// Leaves the state of the whole team with its first member, and with the others too if `to_all`.
INLINE void merge_team(State* states, int outputs, local State* shared, Plan plan, Seat seat, Task task, bool to_all) {
#if LOCAL
  const int id = get_local_id(0);
  // Each place is written once, by a member that then retires, so one barrier a level is enough.
  for (int rest = (1 << plan.shift) / 2; rest > 0; rest /= 2) {
    if (seat.member >= rest && seat.member < 2 * rest)
      FOR(i, outputs) shared[i * GROUP + id] = states[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (seat.member < rest) {
      FOR(i, outputs) states[i] = merge(states[i], shared[i * GROUP + id + rest * seat.distance], task);
    }
  }
  if (to_all) {
    if (seat.member == 0)
      FOR(i, outputs) shared[i * GROUP + id] = states[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR(i, outputs) states[i] = shared[i * GROUP + id - seat.member * seat.distance];
  }
#endif
}

// The states of one worker's terms. `x` points to the first term of its first output.
INLINE void absorb_terms(State* states, global const element_t* x, Walk terms, Plan plan, Seat seat, Task task) {
  FOR(i, OUTPUTS) states[i] = empty_state(task);
  for (index_t first = seat.worker; first < plan.terms.count; first += BATCH * seat.workers) {
    const Batch batch = load_batch(x, plan, terms, seat, first, task.filler);
    FOR(i, OUTPUTS) states[i] = absorb(states[i], &batch, i, task);
  }
}

// The same in the second kernel, whose terms are the states that the teams of the first one left.
INLINE State absorb_states(global const State* parts, Walk walk, Plan plan, Seat seat, Task task) {
  global const State* const first = parts + walk_to(walk, seat.point);
  State state = empty_state(task);
  for (index_t i = seat.worker; i < plan.terms.count; i += seat.workers) {
    state = merge(state, first[i * plan.teams.size[0].value], task);
  }
  return state;
}

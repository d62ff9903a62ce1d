// How reductions, normalisations and softmax spread over the device, whatever the number of their outputs.
//
// An output's terms are dealt out to workers in turn. Workers form teams, each within one group, which merge their
// states through local memory; an output with several teams leaves one state for each, and a second kernel merges
// those.
//
//   VECTOR    The elements in one load.
//   OUTPUTS   VECTOR if they belong to as many outputs, 1 if they are terms of one.
//   BATCH     The loads that an item has in flight.
//   FLAT      The terms lie along one axis, as they mostly do once the axes are merged.
//   LOCAL     0: every team is a single item, and no local memory is used.

#define SPAN (VECTOR / OUTPUTS)
#define TERMS (BATCH * SPAN)

typedef struct {
  Grid teams;       // The innermost kept axis if it is faster than the reduced ones, an output's teams, the other axes.
  Grid terms;       // The reduced axes, in loads.
  index_t shift;    // A team has 2^shift members.
  index_t by_rows;  // Whether neighbouring items share an output.
} Plan;

typedef struct {
  Point point;  // Of the first output.
  index_t team, worker, workers;
  int member;
  int distance;  // From one member's local id to the next one's.
  bool active;
} Seat;

INLINE Seat find_seat(Plan plan, int outputs, index_t group) {
  const int id = get_local_id(0);
  const int shift = LOCAL ? plan.shift : 0;
  const int teams = GROUP >> shift;
  const index_t splits = plan.teams.size[1].value;
  Seat seat;
  seat.member = plan.by_rows ? id & ((1 << shift) - 1) : (id << shift) / GROUP;
  seat.distance = plan.by_rows ? 1 : teams;
  seat.team = group * teams + (plan.by_rows ? id >> shift : id & (teams - 1));
  seat.active = seat.team < plan.teams.count;
  seat.point = unravel(plan.teams, seat.active ? seat.team : 0);
  seat.point.at[0] *= outputs;
  seat.workers = splits << shift;
  // Either way, neighbouring items read neighbouring addresses.
  seat.worker = plan.by_rows ? (seat.point.at[1] << shift) + seat.member : seat.member * splits + seat.point.at[1];
  if (!seat.active) seat.worker = plan.terms.count;
  return seat;
}

// The place of a load among an output's terms.
INLINE index_t term_offset(Plan plan, Walk terms, index_t load) {
  if (FLAT) return load * (SPAN * terms.stride[0]);
  Point point = unravel(plan.terms, load);
  point.at[0] *= SPAN;
  return walk_to(terms, point);
}

// A worker's next loads, from `first` on. The first `count` are real, and the others hold the filler.
typedef struct {
  Packet packet[BATCH];
  index_t first, step;
  int count;
} Batch;

INLINE Batch load_batch(global const element_t* x, Plan plan, Walk terms, Seat seat, index_t first, uint filler) {
  Batch batch;
  batch.first = first;
  batch.step = seat.workers;
  batch.count = BATCH;
  if (first + (BATCH - 1) * seat.workers >= plan.terms.count) {
    FOR(i, BATCH - 1) batch.count -= first + (i + 1) * seat.workers >= plan.terms.count;
  }
  FOR(i, BATCH) batch.packet[i] = repeat_word(filler);
  FOR(i, BATCH)
    if (i < batch.count) batch.packet[i] = load(x + term_offset(plan, terms, first + i * seat.workers), VECTOR);
  return batch;
}

INLINE bool is_term(const Batch* batch, int term) { return term / SPAN < batch->count; }

INLINE value_t term_value(const Batch* batch, int term, int output, Coding coding) {
  return value_at(batch->packet[term / SPAN], term % SPAN + output, coding);
}

// Room for each item's states. It stands at the top of a kernel.
#if LOCAL
#define DECLARE_SHARED(name, outputs) local State name[(outputs) * GROUP]
#else
#define DECLARE_SHARED(name, outputs) local State* const name = 0
#endif

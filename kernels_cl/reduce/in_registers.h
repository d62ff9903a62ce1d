// Lines that a team of reduce/split_reduction.h can keep in its registers, so that they are read once however many
// passes they take. Each member holds one batch, of which only the last load may be missing.
//
//   ITEMS_PER_OUTPUT     The members of a team.
//   MEMBERS  The bits in which the local ids of the items that share their sums differ.
//   STRIDE   From one term to the next in both tensors, which spares the loads all addresses but one; or 0.
//   STAGED   A group's lines make no aligned vectors but follow one another, and so pass through local memory in whole
//            packets.

#include "base/local.h"
#include "reduce/share.h"

// Whether there are registers for a float of each element, besides.
#define ROOMY (BATCH * VECTOR <= 64)

INLINE Seat find_register_seat(Plan plan) {
  plan.shift = 31 - clz(ITEMS_PER_OUTPUT);
  plan.teams.size[1] = (Divisor){1, 0, 0};
  Seat seat = find_seat(plan, OUTPUTS, get_group_id(0));
  seat.worker = seat.member;
  return seat;
}

// An item's share of a tensor.
typedef struct {
  global element_t* line;  // If it is staged, the group's first line.
  Walk terms;
  Plan plan;
  Seat seat;
  local Room* room;
  int start, elements;  // Of the item's line in the stage, and in the whole stage.
} Place;

INLINE Place find_place(global element_t* tensor, Walk walk, Walk terms, Plan plan, Seat seat, local Room* room) {
  const int line = (uint)get_local_id(0) / ITEMS_PER_OUTPUT;
  const index_t lines = min(plan.teams.count - (seat.team - line), (index_t)(GROUP / ITEMS_PER_OUTPUT));
  const index_t offset = STAGED ? walk.offset + (seat.team - line) * plan.terms.count : walk_to(walk, seat.point);
  if (STRIDE) terms.stride[0] = STRIDE;
  const Place place = {tensor + offset, terms, plan, seat, room, line * plan.terms.count, lines * plan.terms.count};
  return place;
}

// From an item's load to its next one, or from the start of the line to the first. Steps are cheaper than products.
INLINE index_t step_to(int load, Plan plan, Walk terms, Seat seat) {
  if (load == 0) return term_offset(plan, terms, seat.worker);
  if (FLAT) return term_offset(plan, terms, ITEMS_PER_OUTPUT);
  const index_t term = seat.worker + load * ITEMS_PER_OUTPUT;
  return term_offset(plan, terms, term) - term_offset(plan, terms, term - ITEMS_PER_OUTPUT);
}

// Moves to a load from the one before.
INLINE void advance(Place* place, int load) { place->line += step_to(load, place->plan, place->terms, place->seat); }

INLINE local element_t* stage_of(Place place) { return (local element_t*)place.room->stage; }

INLINE local element_t* staged_term(Place place, int load) {
  return stage_of(place) + (place.start + place.seat.worker) + load * ITEMS_PER_OUTPUT;
}

INLINE bool is_kept(const Batch* batch, int load) { return load < BATCH - 1 || batch->count == BATCH; }

#define FOR_LOADS(i, batch) \
  FOR(i, BATCH)             \
    if (is_kept(batch, i))

// An item's whole packets in a stage of so many `elements`, and the elements after the last packet.
#define PACKET (16 / BYTES)
#define FOR_PACKETS(i, first, elements) \
  FOR(i, CEIL_DIV(BATCH, PACKET))       \
    for (int first = (i * GROUP + get_local_id(0)) * PACKET; first + PACKET <= (elements); first = (elements))
#define FOR_REST(i, elements) for (int i = (elements) / PACKET * PACKET + get_local_id(0); i < (elements); i += GROUP)

INLINE Batch hold(Place x, uint filler) {
  if (STAGED) {
    Packet packets[CEIL_DIV(BATCH, PACKET)];
    FOR_PACKETS(i, first, x.elements) packets[i] = load_bytes(x.line + first, 16);
    FOR_PACKETS(i, first, x.elements) store_local(stage_of(x) + first, packets[i], 16);
    FOR_REST(i, x.elements) stage_of(x)[i] = x.line[i];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  Batch batch;
  batch.count = BATCH - (x.seat.worker + (BATCH - 1) * ITEMS_PER_OUTPUT >= x.plan.terms.count);
  FOR(i, BATCH) batch.packet[i] = repeat_word(filler);
  if (x.seat.active)
    FOR_LOADS(i, &batch) {
      advance(&x, i);
      batch.packet[i] = STAGED ? load_local(staged_term(x, i), BYTES) : load(x.line, VECTOR);
    }
  return batch;
}

// Between two passes, this keeps the compiler from saving what the first has unpacked.
INLINE void forget(Batch* batch, Plan plan) {
  const uint zero = plan.shift >> 8;
  if (BYTES < 4)
    FOR(i, BATCH)
      FOR(k, CEIL_DIV(VECTOR * BYTES, 4)) batch->packet[i].word[k] += zero;
}

// Writes `count` results of the load to which `y` has advanced, from `lane` on.
INLINE void put(Place y, int load, int lane, Packet results, int count) {
  if (STAGED) {
    store_local(staged_term(y, load), results, BYTES);
  } else {
    store_bytes(y.line + lane, results, count * BYTES);
  }
}

// All items call it after their last `put`.
INLINE void release(Place y) {
  if (!STAGED) return;
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  FOR_PACKETS(i, first, y.elements) store_bytes(y.line + first, load_local(stage_of(y) + first, 16), 16);
  FOR_REST(i, y.elements) y.line[i] = stage_of(y)[i];
}

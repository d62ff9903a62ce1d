// Gathers and scatters: see ops/indexed.hpp.
//
//   ACTION  What happens to an element of the table.
//   SIZE    The bytes in an element.
//   LANES   The elements that move at once.

#include "base/common.h"

enum { READ, WRITE, ADD_FLOATS, ADD_INTEGERS };

// n, h, w and c of the table. One that is not named has the size 0.
typedef struct {
  struct {
    index_t size, stride, coordinate;
  } axis[4];
  index_t count, step;  // The coordinates of a place, and how far apart they lie.
} NamedAxes;

// The rest describes the first call that has failed.
typedef struct {
  int first_call, last_call, indexer;
  int sizes[4];
  uint strays[4];
} Fault;

// An item takes one place.
KERNEL check_indices(Grid grid, NamedAxes named, global const int* indices, Walk walk, int call, int indexer,
                     global Fault* fault) {
  if (get_global_id(0) >= grid.count) return;
  indices += walk_to(walk, unravel(grid, get_global_id(0)));
  FOR(i, 4) {
    const int size = (int)named.axis[i].size;
    if (size == 0) continue;
    const int index = indices[named.axis[i].coordinate * named.step];
    if (index >= -size && index < size) continue;
    atomic_xchg(&fault->last_call, call);
    const int first = atomic_cmpxchg(&fault->first_call, 0, call);
    if (first != 0 && first != call) continue;  // Mesa 22 crashes on a `return` here.
    atomic_xchg(&fault->indexer, indexer);
    atomic_xchg(fault->sizes + i, size);
    atomic_max(fault->strays + i, (uint)index);
  }
}

// An item takes a part of a run, at `serial` places in turn.
KERNEL move_runs(index_t items, Divisor parts, index_t serial, Grid grid, NamedAxes named, global uchar* table,
                 Walk table_walk, global const int* indices, Walk index_walk, global uchar* list, Walk list_walk,
                 int call, global const Fault* fault) {
  if (get_global_id(0) >= items || fault->last_call == call) return;
  const index_t series = quotient(get_global_id(0), parts);
  const index_t lane = (get_global_id(0) - series * parts.value) * LANES;
  for (index_t run = series * serial; run < (series + 1) * serial; ++run) {
    const Point point = unravel(grid, run);
    index_t at = walk_to(table_walk, point) + lane;
    FOR(i, 4) {
      if (named.axis[i].size == 0) continue;
      const index_t index = indices[walk_to(index_walk, point) + named.axis[i].coordinate * named.step];
      at += (index < 0 ? index + named.axis[i].size : index) * named.axis[i].stride;
    }
    global uchar* const element = table + (long)at * SIZE;
    global uchar* const entry = list + (long)(walk_to(list_walk, point) + lane) * SIZE;
    Packet packet = load_bytes(ACTION == READ ? element : entry, LANES * SIZE);
    if (ACTION == ADD_INTEGERS) packet.word[0] += load_bytes(element, SIZE).word[0];
    if (ACTION == ADD_FLOATS) {
      const Coding plain = {0, 0};
      const value_t sum = value_at(load_bytes(element, SIZE), 0, plain) + value_at(packet, 0, plain);
      packet = pack(&sum, 1, plain);
    }
    store_bytes(ACTION == READ ? entry : element, packet, LANES * SIZE);
  }
}

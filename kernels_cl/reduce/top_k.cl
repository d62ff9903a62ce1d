// The best k of each line. Work-groups sort short runs of it, and rounds of merging then join the runs' best.
// Short lines with a small k take an item each instead.
//
//   RUN     The most elements in a sorted run, a multiple of GROUP.
//   FAN_IN  The runs that a round makes one.

#include "base/common.h"
#include "reduce/lines.h"

// An element's key above the complement of its index. All differ, the greatest is the best, and none is 0.
typedef ulong entry_t;

typedef struct {
  int floating;
  uint sign;   // The sign bit of a signed type.
  uint least;  // All ones to prefer the least element.
} Order;

typedef struct {
  Grid grid;
  index_t length, k;
  Lines x, values, indices;
} Task;

#define TENSORS global const element_t *x, global element_t *values, global int *indices

INLINE entry_t entry_at(global const element_t* line, Task task, Order order, index_t index) {
  const uint bits = line[index * task.x.step];
  uint key = (bits ^ order.sign) ^ order.least;
  if (order.floating) {
    const uint magnitude = bits & ~order.sign;
    key = (bits & order.sign ? 0x80000000u - magnitude : 0x80000000u + magnitude) ^ order.least;
    if (magnitude > (ELEMENT == F16 ? 0x7c00u : 0x7f800000u)) key = UINT_MAX;
  }
  return upsample(key, ~(uint)index);
}

INLINE void write_result(Task task, TENSORS, Point line, index_t place, entry_t entry) {
  const int index = (int)~(uint)entry;
  values[line_at(task.values, line, place)] = x[line_at(task.x, line, index)];
  indices[line_at(task.indices, line, place)] = index;
}

// An item passes over its line k times, for the best entry after the one before.
KERNEL by_passes(Task task, Order order, TENSORS) {
  if (get_global_id(0) >= task.grid.count) return;
  const Point line = unravel(task.grid, get_global_id(0));
  global const element_t* const first = x + walk_to(task.x.starts, line);
  entry_t previous = 0;
  for (index_t place = 0; place < task.k; ++place) {
    entry_t best = 0;
    for (index_t i = 0; i < task.length; ++i) {
      const entry_t entry = entry_at(first, task, order, i);
      if (place == 0 || entry < previous) best = max(best, entry);
    }
    write_result(task, x, values, indices, line, place, best);
    previous = best;
  }
}

// Lines that are cut into `count` runs of `span` elements. Each has room for the best `kept` of them.
typedef struct {
  Divisor count, kept;
  index_t span;
} Runs;

INLINE index_t entries_in(Task task, Runs runs, index_t run) {
  return clamp(task.length - run * runs.span, (index_t)0, runs.kept.value);
}

// A line's only run is the result.
INLINE void keep(Task task, TENSORS, Runs runs, global entry_t* lists, index_t line, index_t run, index_t place,
                 entry_t entry) {
  if (place >= runs.kept.value) return;
  if (runs.count.value == 1) {
    write_result(task, x, values, indices, unravel(task.grid, line), place, entry);
  } else {
    lists[(line * runs.count.value + run) * runs.kept.value + place] = entry;
  }
}

// A bitonic sort of the runs that fill a group's local memory. Their span is 1 << shift.
KERNEL sort_runs(Task task, Order order, TENSORS, Runs runs, int shift, global entry_t* lists) {
  local entry_t entries[RUN];
  const int item = get_local_id(0);
  const int span = 1 << shift;
  const index_t first = (index_t)get_group_id(0) * (RUN >> shift);
  for (int i = item; i < RUN; i += GROUP) {
    const index_t run = first + (i >> shift);
    const index_t line = quotient(run, runs.count);
    const index_t index = ((run - line * runs.count.value) << shift) + (i & (span - 1));
    const bool real = line < task.grid.count && index < task.length;
    entries[i] = real ? entry_at(x + walk_to(task.x.starts, unravel(task.grid, line)), task, order, index) : 0;
  }

  // Each merge starts by comparing mirror images, so that all parts are sorted the same way.
  for (int size = 2; size <= span; size *= 2) {
    for (int gap = size / 2; gap > 0; gap /= 2) {
      barrier(CLK_LOCAL_MEM_FENCE);
      for (int pair = item; pair < RUN / 2; pair += GROUP) {
        const int low = 2 * pair - (pair & (gap - 1));
        const int high = low ^ (2 * gap == size ? size - 1 : gap);
        const entry_t a = entries[low];
        const entry_t b = entries[high];
        entries[low] = max(a, b);
        entries[high] = min(a, b);
      }
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  for (int i = item; i < RUN; i += GROUP) {
    const index_t run = first + (i >> shift);
    const index_t line = quotient(run, runs.count);
    if (entries[i] != 0)
      keep(task, x, values, indices, runs, lists, line, run - line * runs.count.value, i & (span - 1), entries[i]);
  }
}

// An item moves one entry. Its new place is the number of better ones in the runs that are merged.
KERNEL merge_runs(Task task, TENSORS, Runs from, Runs to, global entry_t* lists, index_t source, index_t target) {
  const index_t id = get_global_id(0);
  const index_t list = quotient(id, from.kept);
  const index_t line = quotient(list, from.count);
  const index_t run = list - line * from.count.value;
  if (line >= task.grid.count || id - list * from.kept.value >= entries_in(task, from, run)) return;

  const entry_t entry = lists[source + id];
  index_t place = 0;
  FOR(i, FAN_IN) {
    const index_t other = run - run % FAN_IN + i;
    const index_t start = source + (list - run + other) * from.kept.value;
    index_t better = 0;
    for (index_t end = other < from.count.value ? entries_in(task, from, other) : 0; better < end;) {
      const index_t middle = (better + end) / 2;
      if (lists[start + middle] > entry) {
        better = middle + 1;
      } else {
        end = middle;
      }
    }
    place += better;
  }
  keep(task, x, values, indices, to, lists + target, line, run / FAN_IN, place, entry);
}

// An item turns one pair, or copies one of the channels beyond the pairs.

#include "base/common.h"

typedef struct {
  Grid grid;
  index_t pairs, neighbours;
  Image x, cosines, sines, y;
} Task;

KERNEL rotate_pairs(Task task, global const element_t* x, global const float* cosines, global const float* sines,
                    global element_t* y) {
  if (get_global_id(0) >= task.grid.count) return;
  const Point p = unravel(task.grid, get_global_id(0));
  const index_t i = p.at[0];
  global const element_t* const from = x + image_at(task.x, p.at[3], p.at[2], p.at[1], 0);
  global element_t* const to = y + image_at(task.y, p.at[3], p.at[2], p.at[1], 0);
  if (i >= task.pairs) {
    to[task.pairs + i] = from[task.pairs + i];
    return;
  }
  const index_t first = task.neighbours ? 2 * i : i;
  const index_t second = first + (task.neighbours ? 1 : task.pairs);
  const Coding plain = {0, 0};
  const float a = value_at(load(from + first, 1), 0, plain);
  const float b = value_at(load(from + second, 1), 0, plain);
  const float cosine = cosines[image_at(task.cosines, p.at[3], p.at[2], 0, i)];
  const float sine = sines[image_at(task.sines, p.at[3], p.at[2], 0, i)];
  const float turned[2] = {a * cosine - b * sine, b * cosine + a * sine};
  store(to + first, turned, 1, plain);
  store(to + second, turned + 1, 1, plain);
}

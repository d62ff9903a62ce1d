// An activation on its own. 8-bit ones are a table, from the input's bytes to the output's.

#define RUN (16 / BYTES)

#include "base/common.h"

#include "base/activation.h"
#include "elementwise/map.h"

KERNEL activate_elements(index_t elements, Clamp bounds, Function function, global const uchar* restrict table,
                         global const element_t* x, Traversal from, global element_t* y, Traversal to) {
  const index_t first = get_global_id(0) * RUN;
  if (first >= elements) return;
  const int count = (int)min(elements - first, (index_t)RUN);
  const Packet input = load_run(x, from, first, count);
#if ELEMENT == Q8
  Packet output = repeat_word(0);
  FOR(i, RUN) set_lane(&output, i, 1, table[get_lane(input, i, 1)]);
#else
  const Coding plain = {0, 0};
  float values[RUN];
  FOR(i, RUN) values[i] = activate(value_at(input, i, plain), bounds);
  apply_function(values, RUN, function);
  const Packet output = pack(values, RUN, plain);
#endif
  store_run(y, to, first, count, output);
}

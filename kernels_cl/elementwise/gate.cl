// activation(a) b, in floats.

#define RUN (16 / BYTES)

#include "base/common.h"

#include "base/activation.h"
#include "elementwise/map.h"

KERNEL gate_elements(index_t elements, Clamp bounds, Function function, global const element_t* a,
                     global const element_t* b, global element_t* y, Traversal from_a, Traversal from_b, Traversal to) {
  const index_t first = get_global_id(0) * RUN;
  if (first >= elements) return;
  const int count = (int)min(elements - first, (index_t)RUN);
  const Packet of_a = load_run(a, from_a, first, count);
  const Packet of_b = load_run(b, from_b, first, count);
  const Coding plain = {0, 0};
  float values[RUN];
  FOR(i, RUN) values[i] = activate(value_at(of_a, i, plain), bounds);
  apply_function(values, RUN, function);
  FOR(i, RUN) values[i] *= value_at(of_b, i, plain);
  store_run(y, to, first, count, pack(values, RUN, plain));
}

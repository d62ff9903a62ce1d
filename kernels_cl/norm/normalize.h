// What norm/normalization.cl and norm/normalization_in_registers.cl share: from a line's statistics to its results. A
// line is an output of reduce/split_reduction.h: the terms that have one mean.
//
//   PER_TERM   1 if gamma and beta vary along a line, and an item's lines share them. 2 if the loads of a line of bytes
//              belong to several channels, each with a `Line` of its own.
//   CLAMPS     0 if the results are known to have no bounds but their type's.
//   FUNCTIONS  Whether the activation may be more than a clamp.
//
// Each type has a `Task`, a `State` and a `Line`, and these:
//
//   Line finish_line(State, gamma, beta, index_t factor, Task)   `factor` is the place of the line's gamma and beta.
//   value_t standardized(Packet, int lane, Line, Task)           All but a gamma and a beta that it `WEIGHS`.
//   value_t weighed(value_t, value_t gamma, value_t beta, Task)
//   Packet pack_results(value_t*, Task)

#define WEIGHS (PER_TERM == 1)
#define PER_LOAD (PER_TERM == 2)

// In the order of Statistics.
enum { MOMENTS, LENGTH, GIVEN, MEAN_SQUARE };

#if ELEMENT == Q8
#include "norm/normalize_bytes.h"
#else
#include "norm/normalize_floats.h"
#endif

INLINE void standardize(value_t* values, Packet packet, const Line* lines, Task task) {
  FOR(lane, VECTOR) values[lane] = standardized(packet, lane, lines[lane % OUTPUTS], task);
}

// Applies the gamma and beta of one load's terms. If those run along it, they are aligned as it is.
INLINE void weigh(value_t* values, global const value_t* gamma, global const value_t* beta, index_t step, Task task) {
  if (SPAN < 4 || step == 0) {
    FOR(lane, VECTOR) values[lane] = weighed(values[lane], *gamma, *beta, task);
    return;
  }
  FOR(four, VECTOR / 4) {
    const Packet gammas = load_bytes(gamma + 4 * four, 16);
    const Packet betas = load_bytes(beta + 4 * four, 16);
    FOR(i, 4)
      values[4 * four + i] = weighed(values[4 * four + i], as_value(gammas.word[i]), as_value(betas.word[i]), task);
  }
}

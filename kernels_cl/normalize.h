// What normalization.cl and held_normalization.cl share: from a line's statistics to its results, in the units of
// `in_kernel_units` in ops/normalization.hpp. A line is an output of team.h: the terms that have one mean.
//
//   PER_TERM   Whether gamma and beta vary along a line. An item's lines then share them.
//   CLAMPS     0 if the results are known to have no bounds but their type's.
//   FUNCTIONS  Whether the activation may be more than a clamp.

#include "activation.h"

// In the order of Statistics.
enum { MOMENTS, LENGTH, GIVEN };

typedef struct {
  uint filler;
  Coding input, output;
  int statistics;
  float epsilon;
  float gain;  // Gamma, if the kernel gets none.
  Clamp bounds;
  Function function;
} Task;

// The mean is `mean + rest`: in one float, each merge would add a rounding of the mean's size, not of the deviation's.
typedef struct __attribute__((aligned(16))) {
  float count, mean, rest, squares;
} State;

// `zero` is the part of the output's zero point that the results still lack.
INLINE Packet pack_results(float* results, int zero, Task task) {
#if FUNCTIONS
  apply_function(results, VECTOR, task.function);
#endif
#if ELEMENT == Q8 && PTX && !CLAMPS
  int steps[VECTOR];
  // Unlike an addition of 0, a subtraction can be left out.
  FOR(lane, VECTOR) __asm__("cvt.rni.s32.f32 %0, %1;" : "=r"(steps[lane]) : "f"(results[lane] - (float)-zero));
  return pack_saturated(steps, VECTOR, task.output.flip);
#elif ELEMENT == Q8
  const float lower = task.bounds.lower + task.output.zero - zero;
  const float upper = task.bounds.upper + task.output.zero - zero;
  uint words[VECTOR];
  FOR(lane, VECTOR) {
    const float bounded = fmin(fmax(results[lane], lower), upper);
    words[lane] = as_uint(bounded + (ROUNDER + zero));
  }
  return take_bytes(words, VECTOR, 0, task.output.flip);
#else
  if (CLAMPS)
    FOR(lane, VECTOR) results[lane] = activate(results[lane], task.bounds);
  return pack(results, VECTOR, task.output);
#endif
}

// Applies the gamma and beta of one load's terms. If those run along it, they are aligned as it is.
INLINE void weigh(float* values, global const float* gamma, global const float* beta, index_t step) {
  if (SPAN < 4 || step == 0) {
    FOR(lane, VECTOR) values[lane] = values[lane] * *gamma + *beta;
    return;
  }
  FOR(quad, VECTOR / 4) {
    const Packet gammas = load_bytes(gamma + 4 * quad, 16);
    const Packet betas = load_bytes(beta + 4 * quad, 16);
    FOR(i, 4) values[4 * quad + i] = values[4 * quad + i] * as_float(gammas.word[i]) + as_float(betas.word[i]);
  }
}

// What makes a line's terms its results.
typedef struct {
  float mean, scale, shift;
} Line;

// `factor` is the place of the line's gamma and beta.
INLINE Line finish_line(State state, global const float* gamma, global const float* beta, index_t factor, Task task) {
  const bool centred = task.statistics != LENGTH;
  const float centre = state.mean + state.rest;
  const float square = centred ? state.squares / state.count + task.epsilon
                               : at_least(state.squares + state.count * centre * centre, task.epsilon);
  const bool weighted = !PER_TERM && gamma;
  Line line;
  // A constant line gives beta even where the scale is beyond floats.
  line.scale = (weighted ? gamma[factor] : task.gain) * (task.statistics == GIVEN ? 1 : rsqrt(square));
  line.scale = at_most(at_least(line.scale, -FLT_MAX), FLT_MAX);
  line.mean = centred ? state.mean : 0;
  line.shift = (weighted ? beta[factor] : 0) - (centred ? state.rest : 0) * line.scale;
  return line;
}

// All but a gamma and beta PER_TERM. A `whole` mean of bytes comes off with the zero point.
INLINE void standardize(float* results, Packet packet, const Line* lines, bool whole, Task task) {
  FOR(lane, VECTOR) {
    const Line line = lines[lane % OUTPUTS];
    const Coding coding = {task.input.zero + (whole ? (int)line.mean : 0), task.input.flip};
    results[lane] = (float_at(packet, lane, coding) - (whole ? 0 : line.mean)) * line.scale + line.shift;
  }
}

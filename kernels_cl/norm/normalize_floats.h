// The part of norm/normalize.h for floats.
//
// Terms are measured times a `unit`, so that their squares neither overflow nor underflow. It starts as 1, or as 2^90
// if epsilon is too small to hide an underflow, and each overflow takes it down by that factor, as far as 2^-90.

#include "base/activation.h"

#define as_value as_float
typedef float2 value_pair;

#define UNIT_STEP 0x1p-90f

typedef struct {
  uint filler;
  Coding input, output;
  int statistics;
  Clamp bounds;
  Function function;
  float unit;
  float epsilon;  // In that unit.
  float gain;
} Task;

// The mean is `mean + rest`: in one float, each merge would add a rounding of the mean's size, not of the deviation's.
typedef struct {
  float count, mean, rest, squares, unit;
} State;

// The square of any half is a normal float.
INLINE float unit_of(State state) { return ELEMENT == F32 ? state.unit : 1; }

INLINE bool is_centred(Task task) { return task.statistics == MOMENTS || task.statistics == GIVEN; }

// About the mean, or about 0.
INLINE float squares_of(State state, Task task) {
  const float centre = is_centred(task) ? 0 : state.mean + state.rest;
  return state.squares + state.count * centre * centre;
}

INLINE bool overflows(State state, Task task) {
  return ELEMENT == F32 && !(squares_of(state, task) < 0x1p120f) && state.unit > UNIT_STEP;
}

// (x unit - mean) scale + shift
typedef struct {
  float unit, mean, scale, shift;
} Line;

INLINE int exponent_of(float x) { return (as_int(x) >> 23 & 255) - 127; }

INLINE Line finish_line(State state, global const float* gamma, global const float* beta, index_t factor, Task task) {
  const bool weighted = !PER_TERM && gamma;
  const float gain = (weighted ? gamma[factor] : 1) * task.gain;
  Line line = {state.unit, state.mean, gain, weighted ? beta[factor] : 0};
  if (task.statistics == GIVEN) return line;

  const bool centred = is_centred(task);
  float epsilon = task.epsilon;
  if (state.unit != task.unit) epsilon = ldexp(epsilon, 2 * (exponent_of(state.unit) - exponent_of(task.unit)));
  const float squares = squares_of(state, task);
  const float square = task.statistics == LENGTH ? at_least(squares, epsilon) : squares / state.count + epsilon;
  const float root = square == 0 ? 0 : rsqrt(square);
  float rest = centred ? state.rest : 0;
  line.mean = centred ? state.mean : 0;
  line.scale = gain * root;
  if (state.unit != 1 || !isnormal(line.scale)) {
    // The unit takes over the root's exponent. Only a constant line's mean can limit that, and any scale gives it beta.
    const int unit = exponent_of(state.unit);
    // Without a mean it takes over a large gain's too, so that a tiny value does not underflow on its way.
    const int lift = centred ? 0 : max(exponent_of(gain) - 1, 0);
    const int wanted = min(exponent_of(root) + 1 + lift, 100 - exponent_of(line.mean));
    const int power = clamp(wanted, -126 - min(unit, 0), 126 - max(unit, 0));
    line.unit = ldexp(line.unit, power);
    line.mean = ldexp(line.mean, power);
    rest = ldexp(rest, power);
    line.scale = at_most(at_least(ldexp(gain, -lift) * ldexp(root, lift - power), -FLT_MAX), FLT_MAX);
  }
  line.shift -= rest * line.scale;
  return line;
}

INLINE float standardized(Packet packet, int lane, Line line, Task task) {
  return (value_at(packet, lane, task.input) * line.unit - line.mean) * line.scale + line.shift;
}

INLINE float weighed(float value, float gamma, float beta, Task task) { return value * gamma + beta; }

INLINE Packet pack_results(float* results, Task task) {
#if FUNCTIONS
  apply_function(results, VECTOR, task.function);
#endif
  if (CLAMPS)
    FOR(lane, VECTOR) results[lane] = activate(results[lane], task.bounds);
  return pack(results, VECTOR, task.output);
}

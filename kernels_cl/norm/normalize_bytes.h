// The part of norm/normalize.h for bytes: the arithmetic of ops/byte_norm.hpp, which explains it. The including file
// defines
//
//   STEEP  Whether a line may be steep.

#include "base/rescale.h"
#include "base/soft_float.h"

#define as_value as_int
typedef int2 value_pair;

typedef struct {
  SoftFloat epsilon, per_unit;
  int centred, per_term, zero_point, largest_gamma;
  long count;
  int count_bits, count_inverse, floor, floor_exponent, gains[2], gain_shift, steep_slope;
} ByteNorm;

typedef struct {
  uint filler;
  Coding input, output;
  int statistics;
  Clamp bounds;
  ByteNorm norm;
  long reals;  // Gamma and beta are `ByteFactors`, and from this place on the bits of their real values.
} Task;

typedef struct __attribute__((aligned(16))) {
  long sum, squares;
} State;

INLINE int mean_of(State state, ByteNorm norm) {
  return norm.centred ? high((int)(state.sum << (55 - norm.count_bits) >> 32), norm.count_inverse)
                      : norm.zero_point << 22;
}

INLINE int whole(int mean) { return (mean + (1 << 21)) >> 22; }

INLINE State about(int origin, State state, ByteNorm norm) {
  const long excess = state.sum - origin * norm.count;
  const State moved = {excess, state.squares - origin * (state.sum + excess)};
  return moved;
}

// The mantissa and the shift.
INLINE int2 find_root(int mean, State state, ByteNorm norm) {
  const State set = about(whole(mean), state, norm);
  const int lowered = max(33 - (int)clz(set.squares), 0);
  const int squares = max((int)(set.squares >> lowered), 1);
  const int raised = clz(squares) - 1;
  const int fraction = abs(mean - (whole(mean) << 22)) << 9;
  const int exponent = lowered - raised;
  const int top = max(exponent, norm.floor_exponent) + 1;
  const int excess = (int)(abs(set.sum) >> lowered);
  const int own = ((squares << raised) - high(excess << raised, fraction)) >> min(top - exponent, 31);
  const int least = norm.floor >> min(top - norm.floor_exponent, 31);
  const int square = max(norm.centred ? own + least : max(own, least), 1);

  const int more = clz(square) - 1;
  const int power = top - more + 31;
  return (int2)(high(inverse_root(square << more), power & 1 ? norm.gains[1] : norm.gains[0]),
                norm.gain_shift + (power >> 1) + (set.squares == 0 ? 1024 : 0));
}

// The slope and the offset.
INLINE int2 find_line(State state, int gamma, int beta, ByteNorm norm) {
  const int mean = mean_of(state, norm);
  const int2 root = find_root(mean, state, norm);
  const int exponent = max(gamma >> 23 & 255, 1);
  const int mantissa = ((gamma & INT_MAX) - ((exponent - 1) << 23)) << 7;
  const int shift = root.y - exponent;
  const int size = min(shift < 0 ? INT_MAX : ((high(mantissa, root.x) >> min(shift, 31)) + 1) >> 1, norm.steep_slope);
  const int slope = gamma < 0 ? -size : size;
  return (int2)(slope, (beta + slope * 4 - high(slope * 16, mean) + 2) >> 2);
}

// ---- Steep lines

typedef struct {
  long origin;
  SoftFloat step, centre, scale;
} PreciseSet;

RARE PreciseSet precise(State state, ByteNorm norm) {
  const int origin = whole(mean_of(state, norm));
  const State sums = about(origin, state, norm);
  const SoftFloat squares = soft(sums.squares, 0);
  const SoftFloat terms = soft(norm.centred ? norm.count : 1, 0);
  const SoftFloat centre = soft(norm.centred ? sums.sum : 0, 0);
  SoftFloat square = squares;
  if (norm.centred) {
    square = minus(times(terms, plus(squares, times(terms, norm.epsilon))), times(centre, centre));
  } else if (minus(squares, norm.epsilon).mantissa < 0) {
    square = norm.epsilon;
  }
  const PreciseSet set = {origin, terms, centre, soft_inverse_root(square)};
  return set;
}

RARE SoftFloat precise_result(PreciseSet set, int byte, int gamma, int beta, SoftFloat per_unit) {
  const SoftFloat t = times(minus(times(soft(byte - set.origin, 0), set.step), set.centre), set.scale);
  return times(plus(shortened(times(t, soft_real(gamma))), soft_real(beta)), per_unit);
}

RARE int2 fit(PreciseSet set, int gamma, int beta, SoftFloat per_unit) {
  const SoftFloat rise = times(times(times(set.step, set.scale), soft_real(gamma)), per_unit);
  int pivot = 0;
  for (int bit = 128; bit > 0; bit /= 2) {
    const SoftFloat before = minus(precise_result(set, pivot + bit, gamma, beta, per_unit), times(rise, soft(1, -1)));
    if ((before.mantissa ^ rise.mantissa) < 0) pivot += bit;
  }
  const int slope = to_fixed(rise, 11, 1 << 21);
  const int at_pivot = to_fixed(precise_result(set, pivot, gamma, beta, per_unit), 11, 1 << 20);
  return (int2)(slope, (at_pivot - (pivot - 128) * slope + 64) >> 7);
}

// ---- Results

// (byte slope + bias) >> 7 is the line's result. The product may wrap, but the sum does not.
typedef struct {
  int slope;
  uint bias;
} Line;

// What rounds sixteenths of a step, and adds the zero point.
INLINE int rounding(Task task) { return 8 + 16 * task.output.zero; }

INLINE bool is_steep(int slope, Task task) { return STEEP && abs(slope) == task.norm.steep_slope; }

INLINE Line finish_line(State state, global const int* gamma, global const int* beta, index_t factor, Task task) {
  const int gain = WEIGHS ? task.norm.largest_gamma : gamma ? gamma[factor] : as_int(1.0f);
  const int shift = !WEIGHS && gamma ? beta[factor] : 0;
  int2 found = (int2)(gain, shift);
  if (task.statistics != GIVEN) {
    found = find_line(state, gain, shift, task.norm);
    if (STEEP && !WEIGHS && (is_steep(found.x, task) || abs(shift) == 1 << 20)) {
      found = fit(precise(state, task.norm), gain, gamma ? beta[task.reals + factor] : 0, task.norm.per_unit);
    }
  }
  const Line line = {found.x, (uint)(found.y - found.x + (WEIGHS ? 0 : rounding(task))) * 128 + 64};
  return line;
}

INLINE int byte_at(Packet packet, int lane, Task task) {
  return pick_bytes(packet.word[lane / 4] ^ task.input.flip, 0, 0x4440 + lane % 4);
}

INLINE int standardized(Packet packet, int lane, Line line, Task task) {
  return as_int((uint)byte_at(packet, lane, task) * line.slope + line.bias) >> (WEIGHS ? 7 : 11);
}

INLINE int weighed(int value, int gamma, int beta, Task task) {
  return multiply_add_high(value * 2, gamma * 65536, upsample(beta + rounding(task), 1u << 31)) >> 4;
}

// What takes the place of `weighed` in a steep line.
RARE int weighed_precisely(State state, int byte, global const int* gamma, global const int* beta, Task task) {
  const PreciseSet set = precise(state, task.norm);
  const SoftFloat steps = precise_result(set, byte, gamma[task.reals], beta[task.reals], task.norm.per_unit);
  return to_fixed(steps, 0, 512) + task.output.zero;
}

// The results include the zero point.
INLINE Packet pack_results(int* results, Task task) {
  if (CLAMPS)
    FOR(lane, VECTOR)
      results[lane] = clamp(results[lane], task.bounds.lower + task.output.zero, task.bounds.upper + task.output.zero);
  return pack_saturated(results, VECTOR, task.output.flip);
}

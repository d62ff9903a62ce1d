// What a layer with weights does to its sums: the bias, the rescaling and the activation. See
// opencl/kernels/base/layer.hpp.
//
//   FUNCTION   The kind of the activation, which is 0 for a clamp; or ANY_FUNCTION, to take it from the argument.
//   CLAMPS     0 if the results are known to have no bounds but their type's.
//   WIDE_SUMS  Whether an 8-bit sum may pass 32 bits with its bias, or the weights' zero points differ.
//   TAIL       Whether floats have a slope for each channel, or 8-bit results are added to a residual.

#include "base/activation.h"
#include "base/rescale.h"

#define ANY_FUNCTION (-1)

#define RESIDUALS (ELEMENT != Q8 || TAIL)

typedef struct {
  int present;
  int first_slope;   // Among the `Channel`s.
  Clamp own_bounds;  // Of an 8-bit result, before the sum.
  Coding other;
  Rescaler by_own, by_other, by_sum;
} Tail;

typedef struct {
  Clamp bounds;
  Function function;
  Tail tail;
} Activation;

INLINE value_t add_residual(value_t value, Packet residual, int lane, Tail tail) {
#if ELEMENT == Q8
  const int own = shift_left(activate(value, tail.own_bounds) * (1 << 20), tail.by_own);
  const int other = shift_left(value_at(residual, lane, tail.other) * (1 << 20), tail.by_other);
  return rescale(rescale(own, tail.by_own) + rescale(other, tail.by_other), tail.by_sum);
#else
  return value + value_at(residual, lane, tail.other);
#endif
}

INLINE void activate_all(value_t* values, int count, Activation activation) {
#if FUNCTION == ANY_FUNCTION
  // One copy of each function keeps the program quick to compile.
#pragma unroll 1
  for (int i = 0; i < count; ++i) apply_function(values + i, 1, activation.function);
#elif FUNCTION
  activation.function.kind = FUNCTION;
  apply_function(values, count, activation.function);
#elif CLAMPS
  FOR(i, count) values[i] = activate(values[i], activation.bounds);
#endif
}

// What has been through `activate_all`.
INLINE Packet pack_results(const value_t* values, int count, Coding coding) {
#if ELEMENT == Q8 && !CLAMPS
  return pack_saturated(values, count, coding.flip);
#else
  return pack(values, count, coding);
#endif
}

INLINE void store_results(global element_t* to, const value_t* values, int count, Coding coding) {
  store_bytes(to, pack_results(values, count, coding), count * BYTES);
}

// `finish_sums` does all but the activation, to `pixels` rows of `lanes` channels.
#if ELEMENT == Q8
// What is added to the sum, and a Rescaler. With WIDE_SUMS the bias follows, without the zero points' share, and
// then what the weights' zero point is multiplied by in this channel.
#if WIDE_SUMS
typedef int8 Channel;
#define ZERO_FACTOR(channel) (channel).s5
#else
typedef int4 Channel;
#define ZERO_FACTOR(channel) 1
#endif

INLINE Channel channel_at(global const Channel* first, int lane, int lanes) { return first[lane]; }

INLINE Rescaler rescaler_of(Channel channel) {
  const Rescaler rescaler = {channel.y, channel.z, channel.w};
  return rescaler;
}

// For a sum with its bias, modulo 2^32. A result past +-511 may come out smaller, but not under 511.
INLINE int rescale_wide(int wrapped, int bias, Rescaler rescaler) {
  const long x = (long)bias + (int)((uint)wrapped - (uint)bias);
  if (rescaler.left > 0) return rescale(shift_left(convert_int_sat(x), rescaler), rescaler);
  const long high = (x * rescaler.mantissa + (1 << 30)) >> 31;
  return convert_short_sat((high + (1L << rescaler.right) + (high >> 63)) >> (rescaler.right + 1));
}

// Without CLAMPS the results include the zero point. Such programs are large layers', and worth a second copy of the
// loop.
INLINE void finish_sums(int* sums, int pixels, const Channel* channels, int lanes, Coding coding) {
  const int offset = CLAMPS ? 0 : coding.zero;
  FOR(i, pixels * lanes) sums[i] = (int)((uint)sums[i] + (uint)channels[i % lanes].x);
#if WIDE_SUMS
  FOR(i, pixels * lanes)
    sums[i] = rescale_wide(sums[i], channels[i % lanes].s4, rescaler_of(channels[i % lanes])) + offset;
#else
  bool usual = !CLAMPS, amplifies = false;
  FOR(lane, lanes) {
    usual &= is_usual(rescaler_of(channels[lane]));
    amplifies |= rescaler_of(channels[lane]).left > 0;
  }
  if (usual) {
    FOR(i, pixels * lanes) sums[i] = rescale_usual(sums[i], rescaler_of(channels[i % lanes]), offset);
    return;
  }
  if (amplifies)
    FOR(i, pixels * lanes) sums[i] = shift_left(sums[i], rescaler_of(channels[i % lanes]));
  FOR(i, pixels * lanes) sums[i] = rescale(sums[i], rescaler_of(channels[i % lanes])) + offset;
#endif
}
#else
typedef float Channel;  // The bias.
#define ZERO_FACTOR(channel) 1

// `first` is aligned to the lanes.
INLINE Channel channel_at(global const Channel* first, int lane, int lanes) {
  const int count = lanes < 4 ? lanes : 4;
  return as_float(load_bytes(first + lane / count * count, 4 * count).word[lane % count]);
}

INLINE void finish_sums(float* sums, int pixels, const Channel* channels, int lanes, Coding coding) {
  FOR(i, pixels * lanes) sums[i] += channels[i % lanes];
}
#endif

// It follows the residual, and comes before the activation.
INLINE value_t apply_slope(value_t value, global const Channel* channel, Tail tail) {
#if TAIL && ELEMENT != Q8
  if (value < 0) return value * channel[tail.first_slope];
#endif
  return value;
}

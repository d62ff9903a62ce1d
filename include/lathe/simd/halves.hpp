// Arithmetic on halves as they are, where the CPU has it.
//
// A float has over twice a half's digits, so a sum or a product of halves that is rounded to a float and then to a half
// is the one that is rounded once. These instructions thus give the results of the F32 kernels, without conversions.
#pragma once

#include <bit>
#include <cstdint>

#include "lathe/core/half.hpp"
#include "lathe/simd/prefetch.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

#if defined(LATHE_SIMD_NEON) && defined(__aarch64__) && defined(__ARM_FEATURE_FP16_VECTOR_ARITHMETIC)

inline constexpr bool has_half_arithmetic = true;
using Halves = float16x8_t;

// gcc 12 takes the operators that compare halves lane by lane.
namespace halves {
LATHE_INLINE Halves add(Halves a, Halves b) { return vaddq_f16(a, b); }
LATHE_INLINE Halves subtract(Halves a, Halves b) { return vsubq_f16(a, b); }
LATHE_INLINE Halves multiply(Halves a, Halves b) { return vmulq_f16(a, b); }
LATHE_INLINE Halves minimum(Halves a, Halves b) { return vminq_f16(a, b); }
LATHE_INLINE Halves maximum(Halves a, Halves b) { return vmaxq_f16(a, b); }
LATHE_INLINE Halves clamp(Halves v, Halves lower, Halves upper) { return vminq_f16(vmaxq_f16(v, lower), upper); }
LATHE_INLINE Halves if_negative(Halves test, Halves yes, Halves no) { return vbslq_f16(vcltzq_f16(test), yes, no); }
}  // namespace halves

#else

#if defined(LATHE_SIMD_X86) && defined(__AVX512FP16__)
inline constexpr bool has_half_arithmetic = true;
using Halves = _Float16 __attribute__((vector_size(vector_bytes)));
#else
inline constexpr bool has_half_arithmetic = false;
using Halves = std::int16_t __attribute__((vector_size(vector_bytes)));  // Only `clamp` takes these for halves.
#endif

/// The extremes and the clamp propagate NaN.
namespace halves {
LATHE_INLINE Halves add(Halves a, Halves b) { return a + b; }
LATHE_INLINE Halves subtract(Halves a, Halves b) { return a - b; }
LATHE_INLINE Halves multiply(Halves a, Halves b) { return a * b; }
LATHE_INLINE Halves minimum(Halves a, Halves b) { return a < b ? a : b <= a ? b : a + b; }
LATHE_INLINE Halves maximum(Halves a, Halves b) { return a > b ? a : b >= a ? b : a + b; }
LATHE_INLINE Halves if_negative(Halves test, Halves yes, Halves no) { return test < Halves{} ? yes : no; }

LATHE_INLINE Halves clamp(Halves v, Halves lower, Halves upper) {
  if constexpr (has_half_arithmetic) return v < lower ? lower : v > upper ? upper : v;
  // With a negative one's magnitude inverted, halves order as integers. The NaNs are the last 1023 at either end, and
  // `turn` wraps one end round to the other.
  using Signed = std::int16_t __attribute__((vector_size(vector_bytes)));
  using Unsigned = std::uint16_t __attribute__((vector_size(vector_bytes)));
  const auto rank = [](Halves h, int turn) LATHE_INLINE_BODY {
    const auto bits = reinterpret_cast<Signed>(h);
    const auto ordered = reinterpret_cast<Unsigned>(bits ^ (bits >> 15 & 0x7fff));
    return reinterpret_cast<Signed>(ordered + static_cast<std::uint16_t>(turn));
  };
  return rank(v, -1023) < rank(lower, -1023) ? lower : rank(v, 1023) > rank(upper, 1023) ? upper : v;
}
}  // namespace halves

#endif

/// Rounding keeps the order of numbers, so it may come before a clamp if the bounds are rounded too.
LATHE_INLINE Halves all_halves(float value) {
  return LATHE_SAME_BITS(Halves, Shorts(std::bit_cast<std::int16_t>(Half(value))).data);
}

/// The next vector of a row that is read from end to end.
LATHE_INLINE Halves next_halves(const Half* source) {
  simd::expect_loads(source);
  return LATHE_SAME_BITS(Halves, simd::load_bits<std::int16_t>(source).data);
}

/// The same for one that is written.
LATHE_INLINE void append_halves(Half* destination, Halves v) {
  simd::expect_stores(destination);
  simd::store_bits(destination, Shorts(LATHE_SAME_BITS(Shorts::register_type, v)));
}

}  // namespace lathe::detail::inline LATHE_ISA::simd

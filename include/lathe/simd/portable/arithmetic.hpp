// Arithmetic that xsimd lacks, or on which its instruction sets disagree.
#pragma once

#include <cmath>

#include "lathe/core/quantization.hpp"
#include "lathe/simd/vector.hpp"

namespace lathe::detail::inline LATHE_ISA::simd::portable {

/// a * b + c, rounded once where the CPU can.
LATHE_INLINE Floats fma(Floats a, Floats b, Floats c) { return xsimd::fma(a, b, c); }

/// Correctly rounded, even under -ffast-math.
LATHE_INLINE Floats divide(Floats a, Floats b) {
  const auto numerators = simd::to_array(a);
  const auto denominators = simd::to_array(b);
  return simd::generate<float>([&](int i) { return float_quotient(numerators[i], denominators[i]); });
}

LATHE_INLINE Floats sqrt(Floats v) {
  const auto array = simd::to_array(v);
  return simd::generate<float>([&](int i) { return std::sqrt(array[i]); });
}

/// NaN if either is.
LATHE_INLINE Floats maximum(Floats a, Floats b) { return xsimd::select(xsimd::isnan(a) | (a > b), a, b); }
LATHE_INLINE Floats minimum(Floats a, Floats b) { return xsimd::select(xsimd::isnan(a) | (a < b), a, b); }

/// Of three, which x86 does with one test for NaN.
LATHE_INLINE Floats maximum(Floats a, Floats b, Floats c) { return maximum(a, maximum(b, c)); }
LATHE_INLINE Floats minimum(Floats a, Floats b, Floats c) { return minimum(a, minimum(b, c)); }

/// NaN if `v` is. The bounds are not.
LATHE_INLINE Floats clamp(Floats v, Floats lower, Floats upper) {
  return xsimd::select(v < lower, lower, xsimd::select(v > upper, upper, v));
}

/// The same with one bound. If that is NaN, the result is either it or `v`.
LATHE_INLINE Floats clamp_below(Floats v, Floats lower) { return xsimd::select(v < lower, lower, v); }
LATHE_INLINE Floats clamp_above(Floats v, Floats upper) { return xsimd::select(v > upper, upper, v); }

/// To nearest, ties to even. The result must fit.
LATHE_INLINE Ints round_to_int(Floats v) {
  const auto array = simd::to_array(v);
  return simd::generate<std::int32_t>([&](int i) { return std::lrint(array[i]); });
}

/// (a * b + 2^30) >> 31, for b >= 0: Arm's `sqrdmulh`.
LATHE_INLINE Ints multiply_high(Ints a, Ints b) {
  const auto left = simd::to_array(a);
  const auto right = simd::to_array(b);
  return simd::generate<std::int32_t>([&](int i) { return (std::int64_t{left[i]} * right[i] + (1 << 30)) >> 31; });
}

/// Each lane by its own count, from 0 to 31.
LATHE_INLINE Ints shift_left(Ints v, Ints counts) {
  const auto values = simd::to_array(v);
  const auto shifts = simd::to_array(counts);
  return simd::generate<std::int32_t>([&](int i) { return values[i] << shifts[i]; });
}

LATHE_INLINE Ints shift_right(Ints v, Ints counts) {
  const auto values = simd::to_array(v);
  const auto shifts = simd::to_array(counts);
  return simd::generate<std::int32_t>([&](int i) { return values[i] >> shifts[i]; });
}

/// All lanes by one count, which need not be a constant.
LATHE_INLINE Ints shift_all_right(Ints v, int count) { return v >> count; }

}  // namespace lathe::detail::inline LATHE_ISA::simd::portable

// The exponential, the same on every instruction set and xsimd version.
#pragma once

#include "lathe/simd/arithmetic.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

/// 2^t within 2 ulp, for t up to 127. It is 0 under -126.5, and NaN if t is.
LATHE_INLINE Floats exp2(Floats t) {
  t = simd::clamp(t, Floats(-127), Floats(127));
  const Ints whole = simd::round_to_int(t);
  const Floats fraction = t - xsimd::to_float(whole);
  // A Chebyshev fit of (2^f - 1) / f on [-1/2, 1/2].
  Floats power(0.000154531634F);
  power = simd::fma(power, fraction, Floats(0.00133908633F));
  power = simd::fma(power, fraction, Floats(0.00961808302F));
  power = simd::fma(power, fraction, Floats(0.0555035695F));
  power = simd::fma(power, fraction, Floats(0.240226507F));
  power = simd::fma(power, fraction, Floats(0.693147182F));
  return simd::fma(power, fraction, Floats(1)) * simd::cast<float>((whole + Ints(127)) << 23);
}

}  // namespace lathe::detail::inline LATHE_ISA::simd

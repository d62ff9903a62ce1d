// Exponentials and logarithms, the same on every instruction set and xsimd version.
#pragma once

#include <numbers>

#include "lathe/simd/arithmetic.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

/// The coefficients come highest power first.
template <class... Rest>
LATHE_INLINE Floats polynomial(Floats x, float highest, Rest... rest) {
  Floats sum(highest);
  ((sum = simd::fma(sum, x, Floats(rest))), ...);
  return sum;
}

/// For an exponent up to 127. It is 0 for -127.
LATHE_INLINE Floats power_of_two(Ints exponent) { return simd::cast<float>((exponent + Ints(127)) << 23); }

/// 2^t within 2 ulp, for t up to 127. It is 0 under -126.5, and NaN if t is.
LATHE_INLINE Floats exp2(Floats t) {
  t = simd::clamp(t, Floats(-127), Floats(127));
  const Ints whole = simd::round_to_int(t);
  // 1 + f P(f), where P is a Chebyshev fit of (2^f - 1) / f on [-1/2, 1/2].
  return simd::polynomial(t - xsimd::to_float(whole), 0.000154531634F, 0.00133908633F, 0.00961808302F, 0.0555035695F,
                          0.240226507F, 0.693147182F, 1.0F) *
         simd::power_of_two(whole);
}

/// e^x = 2^exponent (1 + excess), which keeps the digits of e^x - 1 too. `x` is NaN, or at most 128 in size.
struct Exponential {
  Ints exponent;
  Floats excess;

  LATHE_INLINE explicit Exponential(Floats x) : exponent(simd::round_to_int(x * std::numbers::log2e_v<float>)) {
    // ln 2 in two parts. The first is short, so its multiples are exact.
    const Floats whole = xsimd::to_float(exponent);
    const Floats r = simd::fma(whole, Floats(2.12194440e-4F), simd::fma(whole, Floats(-0.693359375F), x));
    // A minimax fit of (e^r - 1 - r) / r^2 for |r| <= ln(2) / 2.
    excess = simd::fma(
        r * r, simd::polynomial(r, 0.00138825329F, 0.00836654473F, 0.0416672006F, 0.166665435F, 0.49999997F), r);
  }
};

/// e^x within 1.5 ulp, over the whole range.
LATHE_INLINE Floats exp(Floats x) {
  const Exponential e(simd::clamp(x, Floats(-105), Floats(89)));
  const Ints half = e.exponent >> 1;  // The power of two alone may be out of range.
  return (e.excess + 1.0F) * simd::power_of_two(half) * simd::power_of_two(e.exponent - half);
}

/// e^x - `less`, which is 0 or 1, for x <= 0. The power is 0 under -87.7.
template <int less = 0>
LATHE_INLINE Floats exp_of_negative(Floats x) {
  const Exponential e(simd::clamp(x, Floats(-88), Floats(0)));
  const Floats power = simd::power_of_two(e.exponent);
  return simd::fma(power, e.excess, less == 0 ? power : power - 1.0F);
}

/// log(1 + x) within 1.5 ulp, for x from 0 to 1.
LATHE_INLINE Floats log1p_of_fraction(Floats x) {
  // A minimax fit of (log(1 + x) - x) / x^2.
  return simd::fma(x * x,
                   simd::polynomial(x, 0.00536454143F, -0.0300647281F, 0.0792029202F, -0.137536749F, 0.191535994F,
                                    -0.248571515F, 0.33321321F, -0.499996483F),
                   x);
}

/// log(x) within 2 ulp, for a finite x >= 1. It is NaN if x is.
LATHE_INLINE Floats log_from_one(Floats x) {
  const Ints exponent = (simd::cast<std::int32_t>(x) >> 23) - Ints(127);
  const Floats fraction = simd::fma(x, simd::power_of_two(-exponent), Floats(-1));
  return simd::fma(xsimd::to_float(exponent), Floats(std::numbers::ln2_v<float>), simd::log1p_of_fraction(fraction));
}

/// a / b within 1 ulp, for b from 1 to 2^100. ARMv7 has no vector division, and needs no more than this.
LATHE_INLINE Floats divide_in_range(Floats a, Floats b) {
#if defined(LATHE_SIMD_NEON) && !defined(__aarch64__)
  Floats inverse = vrecpeq_f32(b);
  simd::unroll<2>([&](int /*step*/) { inverse = inverse * Floats(vrecpsq_f32(b, inverse)); });
  const Floats estimate = a * inverse;
  return simd::fma(simd::fma(-estimate, b, a), inverse, estimate);
#else
  return simd::divide(a, b);
#endif
}

}  // namespace lathe::detail::inline LATHE_ISA::simd

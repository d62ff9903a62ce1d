// Exponentials and logarithms, the same on every instruction set and xsimd version.
#pragma once

#include <numbers>

#include "lathe/simd/pack.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

/// The coefficients come highest power first.
template <class... Rest>
LATHE_INLINE Pack polynomial(const Pack& x, float highest, Rest... rest) {
  Pack sum(highest);
  ((sum = simd::multiply_add(sum, x, rest)), ...);
  return sum;
}

/// It is 0 for the exponent -127, and infinite for 128.
LATHE_INLINE Floats power_of_two(Ints exponent) { return simd::cast<float>((exponent + Ints(127)) << 23); }

/// The nearest integers, and 2 to the power of them. A compiler rounds once for both.
LATHE_INLINE Pack nearest(const Pack& t) {
  return simd::each([](Floats v) LATHE_INLINE_BODY { return xsimd::to_float(simd::round_to_int(v)); }, t);
}

LATHE_INLINE Pack nearest_power_of_two(const Pack& t) {
  return simd::each([](Floats v) LATHE_INLINE_BODY { return simd::power_of_two(simd::round_to_int(v)); }, t);
}

/// A minimax fit of 2^f on [-1/2, 1/2], within 3 ulp.
LATHE_INLINE Pack exp2_of_fraction(const Pack& f) {
  return simd::polynomial(f, 0.00132647388F, 0.00967151669F, 0.0555073375F, 0.24022242F, 0.693146978F, 1.0F);
}

// These two take the power as 0 under -126.5, and are NaN if t is.
#if defined(LATHE_SIMD_X86) && LATHE_VECTOR_BITS == 512

/// 2^t, for t <= 0.
LATHE_INLINE Pack exp2_of_negative(const Pack& t) {
  const auto reduce = [](Floats v)
                          LATHE_INLINE_BODY { return Floats(_mm512_reduce_ps(v.data, _MM_FROUND_TO_NEAREST_INT)); };
  const auto scale = [](Floats power, Floats whole) LATHE_INLINE_BODY {
    const __mmask16 large_enough = _mm512_cmp_ps_mask(whole.data, _mm512_set1_ps(-126), _CMP_NLT_UQ);
    return Floats(_mm512_maskz_scalef_ps(large_enough, power, whole));
  };
  const Pack fraction = simd::each(reduce, t);
  return simd::each(scale, simd::exp2_of_fraction(fraction), t - fraction);
}

/// 2^t + 1. It may be infinite from 127.5 on.
LATHE_INLINE Pack exp2_plus_one(const Pack& t) { return simd::exp2_of_negative(t) + 1.0F; }  // This form takes any t.

#else

LATHE_INLINE Pack exp2_of_negative(const Pack& t) {
  const Pack cut = simd::at_least(t, -127);
  return simd::exp2_of_fraction(cut - simd::nearest(cut)) * simd::nearest_power_of_two(cut);
}

LATHE_INLINE Pack exp2_plus_one(const Pack& t) {
  const Pack cut = simd::at_most(simd::at_least(t, -127), 128);
  return simd::multiply_add(simd::exp2_of_fraction(cut - simd::nearest(cut)), simd::nearest_power_of_two(cut), 1.0F);
}

#endif

/// e^x = 2^nearest(binary) (1 + excess), which keeps the digits of e^x - 1 too. `x` is NaN, or at most 128 in size.
struct Exponential {
  Pack binary;
  Pack excess;

  LATHE_INLINE explicit Exponential(const Pack& x) : binary(x * std::numbers::log2e_v<float>) {
    // ln 2 in two parts. The first is short, so its multiples are exact.
    const Pack whole = simd::nearest(binary);
    const Pack r = simd::multiply_add(whole, 2.12194440e-4F, simd::multiply_add(whole, -0.693359375F, x));
    // A minimax fit of (e^r - 1 - r) / r^2 for |r| <= ln(2) / 2.
    excess = simd::multiply_add(
        simd::polynomial(r, 0.00138825329F, 0.00836654473F, 0.0416672006F, 0.166665435F, 0.49999997F), r * r, r);
  }
};

/// e^x within 1.5 ulp, over the whole range.
LATHE_INLINE Pack exp(const Pack& x) {
  const Exponential e(simd::at_most(simd::at_least(x, -105), 89));
  const auto scale = [](Floats fraction, Floats binary) LATHE_INLINE_BODY {
    const Ints exponent = simd::round_to_int(binary);
    const Ints half = exponent >> 1;  // The power of two alone may be out of range.
    return fraction * simd::power_of_two(half) * simd::power_of_two(exponent - half);
  };
  return simd::each(scale, e.excess + 1.0F, e.binary);
}

/// e^x - `less`, which is 0 or 1, for x <= 0. The power is 0 under -87.7.
LATHE_INLINE Pack exp_of_negative(const Pack& x, float less) {
  const Exponential e(simd::at_least(x, -88));
  const Pack power = simd::nearest_power_of_two(e.binary);
  return simd::multiply_add(power, e.excess, power - less);
}

/// log(1 + x) within 1.5 ulp, for x from 0 to 1.
LATHE_INLINE Pack log1p_of_fraction(const Pack& x) {
  // A minimax fit of (log(1 + x) - x) / x^2.
  return simd::multiply_add(simd::polynomial(x, 0.00536454143F, -0.0300647281F, 0.0792029202F, -0.137536749F,
                                             0.191535994F, -0.248571515F, 0.33321321F, -0.499996483F),
                            x * x, x);
}

/// log(x) within 2 ulp, for a finite x >= 1. It is NaN if x is.
LATHE_INLINE Pack log_from_one(const Pack& x) {
  const auto exponent = [&](int k) LATHE_INLINE_BODY { return (simd::cast<std::int32_t>(x[k]) >> 23) - Ints(127); };
  const Pack whole = Pack::of([&](int k) LATHE_INLINE_BODY { return xsimd::to_float(exponent(k)); });
  const Pack scale = Pack::of([&](int k) LATHE_INLINE_BODY { return simd::power_of_two(-exponent(k)); });
  return simd::multiply_add(whole, std::numbers::ln2_v<float>,
                            simd::log1p_of_fraction(simd::multiply_add(x, scale, -1.0F)));
}

}  // namespace lathe::detail::inline LATHE_ISA::simd

// An exact rescaling in floats, by AVX-512's instructions that round down. It takes half as many as the integer one.
#pragma once

#include "lathe/core/types.hpp"
#include "lathe/simd/x86/intrinsics.hpp"

#if LATHE_VECTOR_BITS == 512

namespace lathe::detail::inline LATHE_ISA::simd {

/// With a right shift s, the two roundings of x * M are floor(x M + sign(x) 2^-(s + 1) + 1/2).
///
/// M is split into a float and a rest. The product of x and the float is a multiple of g = 2^-(s + 24), as is each step
/// of the floor, so the other small terms count only by their own floor to a multiple of g. They stay within 2^24 g,
/// where rounding down to a float keeps that. So do the roundings that follow.
///
/// All this holds for |x| <= 2^24. Beyond it, the result is right in sign, and at least 256 in size, if s <= 15.
class SaturatingRescaler {
 public:
  static constexpr Bounds<std::int32_t> exponents{-15, -1};
  static constexpr std::int32_t largest_at_any_shift = 1 << 24;

  LATHE_INLINE SaturatingRescaler(Ints mantissa, Ints exponent) : nudge_(power_of_two(exponent - 1)) {
    const Ints high = ((mantissa >> 6) + 1) >> 1;
    high_ = xsimd::to_float(high) * power_of_two(exponent - 24);
    rest_ = xsimd::to_float(mantissa - (high << 7)) * power_of_two(exponent - 31);
  }

  /// The three vectors of a rescaler, `stride` apart, for a layer to keep.
  LATHE_INLINE SaturatingRescaler(const float* saved, std::int64_t stride)
      : high_(_mm512_loadu_ps(saved)),
        rest_(_mm512_loadu_ps(saved + stride)),
        nudge_(_mm512_loadu_ps(saved + 2 * stride)) {}

  LATHE_INLINE void save(float* saved, std::int64_t stride) const {
    _mm512_storeu_ps(saved, high_);
    _mm512_storeu_ps(saved + stride, rest_);
    _mm512_storeu_ps(saved + 2 * stride, nudge_);
  }

  /// With `rectified`, a negative result may be any number up to 0.
  template <bool rectified = false>
  LATHE_INLINE Ints operator()(Ints integers) const {
    constexpr int down = _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC;
    const Floats x = xsimd::to_float(integers);
    const Floats nudge = rectified ? nudge_ : nudge_ | (x & simd::cast<float>(Ints(1) << 31));
    const Floats product = _mm512_fmadd_round_ps(x, high_, _mm512_fmadd_round_ps(x, rest_, nudge, down), down);
    return _mm512_cvt_roundps_epi32(_mm512_add_round_ps(product, Floats(0.5F), down), down);
  }

 private:
  LATHE_INLINE static Floats power_of_two(Ints exponent) { return simd::cast<float>((exponent + 127) << 23); }

  Floats high_, rest_, nudge_;
};

}  // namespace lathe::detail::inline LATHE_ISA::simd

#endif

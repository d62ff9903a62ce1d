// Arithmetic that xsimd lacks, or on which its instruction sets disagree. portable/arithmetic.hpp says what each does.
#pragma once

#include "lathe/simd/portable/arithmetic.hpp"

#if defined(LATHE_SIMD_X86)
#include "lathe/simd/x86/arithmetic.hpp"
#elif defined(LATHE_SIMD_NEON)
#include "lathe/simd/neon/arithmetic.hpp"
#endif

namespace lathe::detail::inline LATHE_ISA::simd {

/// Whether `fma` rounds once.
#if (defined(LATHE_SIMD_X86) && (defined(__FMA__) || LATHE_VECTOR_BITS == 512)) || \
    (defined(LATHE_SIMD_NEON) && defined(__ARM_FEATURE_FMA))
inline constexpr bool has_fma = true;
#else
inline constexpr bool has_fma = false;
#endif

/// a / b within 1 ulp, for a finite `a` and a `b` of at least 1 in size. Over 2^100 the result may be cut to 0, and for
/// +infinity it is 0. ARMv7 has no vector division, and needs no more than this.
LATHE_INLINE Floats divide_in_range(Floats a, Floats b) {
#if defined(LATHE_SIMD_NEON) && !defined(__aarch64__)
  b = simd::clamp_above(b, Floats(0x1p127F));  // Its inverse is 0 too, and multiplies it without making NaN.
  Floats inverse = vrecpeq_f32(b);
  simd::unroll<2>([&](int /*step*/) { inverse = inverse * Floats(vrecpsq_f32(b, inverse)); });
  const Floats estimate = a * inverse;
  return simd::fma(simd::fma(-estimate, b, a), inverse, estimate);
#else
  return simd::divide(a, b);
#endif
}

}  // namespace lathe::detail::inline LATHE_ISA::simd

#pragma once

#include <arm_neon.h>

#include "lathe/simd/portable/arithmetic.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

LATHE_INLINE Floats fma(Floats a, Floats b, Floats c) {
#ifdef __ARM_FEATURE_FMA
  return vfmaq_f32(c, a, b);
#else
  return vmlaq_f32(c, a, b);
#endif
}

LATHE_INLINE Floats maximum(Floats a, Floats b) { return vmaxq_f32(a, b); }
LATHE_INLINE Floats minimum(Floats a, Floats b) { return vminq_f32(a, b); }
LATHE_INLINE Floats maximum(Floats a, Floats b, Floats c) { return vmaxq_f32(a, vmaxq_f32(b, c)); }
LATHE_INLINE Floats minimum(Floats a, Floats b, Floats c) { return vminq_f32(a, vminq_f32(b, c)); }
LATHE_INLINE Floats clamp_below(Floats v, Floats lower) { return vmaxq_f32(v, lower); }
LATHE_INLINE Floats clamp_above(Floats v, Floats upper) { return vminq_f32(v, upper); }
LATHE_INLINE Floats clamp(Floats v, Floats lower, Floats upper) {
  return simd::clamp_above(simd::clamp_below(v, lower), upper);
}

LATHE_INLINE Ints multiply_high(Ints a, Ints b) { return vqrdmulhq_s32(a, b); }
LATHE_INLINE Ints shift_left(Ints v, Ints counts) { return vshlq_s32(v, counts); }
LATHE_INLINE Ints shift_right(Ints v, Ints counts) { return vshlq_s32(v, vnegq_s32(counts)); }
LATHE_INLINE Ints shift_all_right(Ints v, int count) { return vshlq_s32(v, vdupq_n_s32(-count)); }

#ifdef __aarch64__

// -ffast-math would turn the intrinsic into a product with a reciprocal.
LATHE_INLINE Floats divide(Floats a, Floats b) {
  asm("fdiv %0.4s, %1.4s, %2.4s" : "=w"(a.data) : "w"(a.data), "w"(b.data));
  return a;
}

LATHE_INLINE Floats sqrt(Floats v) { return vsqrtq_f32(v); }
LATHE_INLINE Ints round_to_int(Floats v) { return vcvtnq_s32_f32(v); }

#else

// ARMv7 only truncates. Next to 2^23 the last place is 1, so the addition rounds; larger numbers are integers already.
LATHE_INLINE Ints round_to_int(Floats v) {
  const float32x4_t magnitude = vabsq_f32(v);
  const float32x4_t shift = vdupq_n_f32(0x1p23F);
  const int32x4_t whole = vsubq_s32(vreinterpretq_s32_f32(vaddq_f32(magnitude, shift)), vreinterpretq_s32_f32(shift));
  const int32x4_t with_sign = vbslq_s32(vcltq_f32(v, vdupq_n_f32(0)), vnegq_s32(whole), whole);
  return vbslq_s32(vcltq_f32(magnitude, shift), with_sign, vcvtq_s32_f32(v));
}

#endif

}  // namespace lathe::detail::inline LATHE_ISA::simd

#pragma once

#include <arm_neon.h>

#include "lathe/simd/portable/rescale.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

/// The rounding shift takes ties up, so negative numbers are first lowered by one.
template <Rescaling promise>
class Rescaler {
 public:
  LATHE_INLINE Rescaler(Ints mantissa, Ints exponent) : mantissa_(mantissa), exponent_(exponent) {}

  LATHE_INLINE Ints operator()(Ints x) const {
    if constexpr (promise == Rescaling::any) {
      const int32x4_t right = vminq_s32(exponent_, vdupq_n_s32(0));
      const int32x4_t high = vqrdmulhq_s32(vqshlq_s32(x, vsubq_s32(exponent_, right)), mantissa_);
      return vrshlq_s32(vsraq_n_s32(high, vandq_s32(high, right), 31), right);
    } else {
      const int32x4_t high = vqrdmulhq_s32(x, mantissa_);
      return vrshlq_s32(promise == Rescaling::rectified ? high : vsraq_n_s32(high, high, 31), exponent_);
    }
  }

 private:
  Ints mantissa_, exponent_;
};

/// It leaves the second rounding to `narrow`, which does it on 16 bits and in the instruction that makes bytes.
class SaturatingRescaler {
 public:
  static constexpr Bounds<std::int32_t> exponents{-31, -1};
  static constexpr std::int32_t largest_at_any_shift = 0;
  static constexpr int fraction = 7;
  static constexpr int saved_exponent_offset = 16 + fraction;  ///< It saves the mantissas, and the exponents plus this.

  LATHE_INLINE SaturatingRescaler(Ints mantissa, Ints exponent)
      : mantissa_(mantissa), shift_(exponent + saved_exponent_offset) {}

  LATHE_INLINE SaturatingRescaler(const float* saved, std::int64_t stride)
      : mantissa_(simd::load_bits<std::int32_t>(saved)), shift_(simd::load_bits<std::int32_t>(saved + stride)) {}

  LATHE_INLINE void save(float* saved, std::int64_t stride) const {
    simd::store_bits(saved, mantissa_);
    simd::store_bits(saved + stride, shift_);
  }

  /// The upper half of a lane has the steps, up to 256, and a `fraction` that is rounded down.
  template <bool rectified = false>
  LATHE_INLINE Ints operator()(Ints x) const {
    const int32x4_t high = vqrdmulhq_s32(x, mantissa_);
    return vqshlq_s32(rectified ? high : vsraq_n_s32(high, high, 31), shift_);
  }

  template <Byte Element>
  LATHE_INLINE static Vec<Element> narrow(const Array<Ints, 4>& v, Shorts zero_point) {
    const auto steps = [&](int i) {
      const int16x8_t upper = vuzpq_s16(vreinterpretq_s16_s32(v[i]), vreinterpretq_s16_s32(v[i + 1])).val[1];
      return vqaddq_s16(upper, vshlq_n_s16(zero_point, fraction));
    };
    if constexpr (std::is_signed_v<Element>) {
      return vcombine_s8(vqrshrn_n_s16(steps(0), fraction), vqrshrn_n_s16(steps(2), fraction));
    } else {
      return vcombine_u8(vqrshrun_n_s16(steps(0), fraction), vqrshrun_n_s16(steps(2), fraction));
    }
  }

 private:
  Ints mantissa_, shift_;
};

}  // namespace lathe::detail::inline LATHE_ISA::simd

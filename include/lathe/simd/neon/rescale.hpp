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

}  // namespace lathe::detail::inline LATHE_ISA::simd

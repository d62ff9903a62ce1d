#pragma once

#include <arm_neon.h>

#include "lathe/simd/vector.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

class ShortSums {
 public:
  ShortSums() = default;
  LATHE_INLINE explicit ShortSums(std::int32_t start) : low_(start), high_(start) {}

  LATHE_INLINE void add(Shorts a, const std::int16_t* weight) {
    const int16x8_t weights = vld1q_dup_s16(weight);
    low_ = vmlal_s16(low_, vget_low_s16(a), vget_low_s16(weights));
#ifdef __aarch64__
    high_ = vmlal_high_s16(high_, a, weights);  // gcc would first move the upper half to a register of its own.
#else
    high_ = vmlal_s16(high_, vget_high_s16(a), vget_low_s16(weights));
#endif
  }

  LATHE_INLINE void add(Shorts a, Shorts b, const std::int16_t* weights) {
    add(a, weights);
    add(b, weights + 1);
  }

  template <int shift>
  LATHE_INLINE Shorts shifted() const {
    return vcombine_s16(vshrn_n_s32(low_, shift), vshrn_n_s32(high_, shift));
  }

 private:
  Ints low_, high_;
};

}  // namespace lathe::detail::inline LATHE_ISA::simd

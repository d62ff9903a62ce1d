#pragma once

#include <arm_neon.h>

#include <cstdint>

#include "lathe/simd/portable/bf16.hpp"

#if defined(__aarch64__) && defined(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC)

namespace lathe::detail::inline LATHE_ISA::simd {

inline constexpr bool has_bf16 = true;

/// It keeps denormals, which the products then take for 0.
LATHE_INLINE Vec<std::uint16_t> round_to_bf16(Floats first, Floats second) {
  return vreinterpretq_u16_bf16(vcvtq_high_bf16_f32(vcvtq_low_bf16_f32(first), second));
}

}  // namespace lathe::detail::inline LATHE_ISA::simd

#endif

#pragma once

#include <arm_neon.h>

#include "lathe/simd/portable/lookup.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

inline constexpr bool quick_look_up = true;

LATHE_INLINE Bytes look_up(const std::uint8_t* source, const Windows& windows, Bytes indices) {
  const uint8x16_t window = vld1q_u8(source + windows[0]);
#ifdef __aarch64__
  return vqtbl1q_u8(window, indices);
#else
  const uint8x8x2_t table{{vget_low_u8(window), vget_high_u8(window)}};
  return vcombine_u8(vtbl2_u8(table, vget_low_u8(indices)), vtbl2_u8(table, vget_high_u8(indices)));
#endif
}

}  // namespace lathe::detail::inline LATHE_ISA::simd

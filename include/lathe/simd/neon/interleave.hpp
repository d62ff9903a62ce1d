// A block is a whole vector here, so the count says nothing.
#pragma once

#include <arm_neon.h>

#include "lathe/simd/portable/interleave.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

template <class Lane, int ways, class Count>
LATHE_INLINE void interleave(Lane* y, const Array<const Lane*, ways>& x, Count /*count*/) {
  const auto v = [&](int k) { return simd::load_bits<Lane>(x[k]).data; };
  if constexpr (sizeof(Lane) == 1) {
    if constexpr (ways == 2) vst2q_u8(y, (uint8x16x2_t{{v(0), v(1)}}));
    if constexpr (ways == 3) vst3q_u8(y, (uint8x16x3_t{{v(0), v(1), v(2)}}));
    if constexpr (ways == 4) vst4q_u8(y, (uint8x16x4_t{{v(0), v(1), v(2), v(3)}}));
  } else if constexpr (sizeof(Lane) == 2) {
    if constexpr (ways == 2) vst2q_u16(y, (uint16x8x2_t{{v(0), v(1)}}));
    if constexpr (ways == 3) vst3q_u16(y, (uint16x8x3_t{{v(0), v(1), v(2)}}));
    if constexpr (ways == 4) vst4q_u16(y, (uint16x8x4_t{{v(0), v(1), v(2), v(3)}}));
  } else {
    if constexpr (ways == 2) vst2q_u32(y, (uint32x4x2_t{{v(0), v(1)}}));
    if constexpr (ways == 3) vst3q_u32(y, (uint32x4x3_t{{v(0), v(1), v(2)}}));
    if constexpr (ways == 4) vst4q_u32(y, (uint32x4x4_t{{v(0), v(1), v(2), v(3)}}));
  }
}

template <class Lane, int ways, class Count>
LATHE_INLINE void deinterleave(const Array<Lane*, ways>& y, const Lane* x, Count /*count*/) {
  const auto store = [&](const auto& v) {
    simd::unroll<ways>([&](int k) { simd::store_bits(y[k], Vec<Lane>(v.val[k])); });
  };
  if constexpr (sizeof(Lane) == 1) {
    if constexpr (ways == 2) store(vld2q_u8(x));
    if constexpr (ways == 3) store(vld3q_u8(x));
    if constexpr (ways == 4) store(vld4q_u8(x));
  } else if constexpr (sizeof(Lane) == 2) {
    if constexpr (ways == 2) store(vld2q_u16(x));
    if constexpr (ways == 3) store(vld3q_u16(x));
    if constexpr (ways == 4) store(vld4q_u16(x));
  } else {
    if constexpr (ways == 2) store(vld2q_u32(x));
    if constexpr (ways == 3) store(vld3q_u32(x));
    if constexpr (ways == 4) store(vld4q_u32(x));
  }
}

}  // namespace lathe::detail::inline LATHE_ISA::simd

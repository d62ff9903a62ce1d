#pragma once

#include <arm_neon.h>

#include "lathe/simd/portable/widen.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

template <class Lane>
LATHE_INLINE Array<Ints, 2> widen(Vec<Lane> v) {
  if constexpr (std::is_signed_v<Lane>) {
    return {vmovl_s16(vget_low_s16(v)), vmovl_s16(vget_high_s16(v))};
  } else {
    return {vreinterpretq_s32_u32(vmovl_u16(vget_low_u16(v))), vreinterpretq_s32_u32(vmovl_u16(vget_high_u16(v)))};
  }
}

template <Byte Element>
LATHE_INLINE Ints sum_bytes(Vec<Element> v) {
  if constexpr (std::is_signed_v<Element>) {
    return vpaddlq_s16(vpaddlq_s8(v));
  } else {
    return vreinterpretq_s32_u32(vpaddlq_u16(vpaddlq_u8(v)));
  }
}

}  // namespace lathe::detail::inline LATHE_ISA::simd

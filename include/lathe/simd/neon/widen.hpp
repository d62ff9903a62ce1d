#pragma once

#include <arm_neon.h>

#include "lathe/simd/neon/memory.hpp"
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

LATHE_INLINE Ints add_squares(Ints sums, Shorts v) {
  return vmlal_s16(vmlal_s16(sums, vget_low_s16(v), vget_low_s16(v)), vget_high_s16(v), vget_high_s16(v));
}

LATHE_INLINE Shorts scale_shorts(Shorts a, Shorts b) { return vqrdmulhq_s16(a, b); }

template <Byte Element>
LATHE_INLINE Vec<Element> narrow_shorts(Shorts v) {
  const int8x8_t bytes = vmovn_s16(v);
  return simd::cast<Element>(Vec<std::int8_t>(vcombine_s8(bytes, bytes)));
}

template <Byte Element>
LATHE_INLINE Vec<Element> saturate_shorts(Shorts a, Shorts b) {
  if constexpr (std::is_signed_v<Element>) {
    return vcombine_s8(vqmovn_s16(a), vqmovn_s16(b));
  } else {
    return vcombine_u8(vqmovun_s16(a), vqmovun_s16(b));
  }
}

LATHE_INLINE Array<Ints, 2> multiply_blocks(Shorts a, Shorts b) {
  return {vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_s16(vget_high_s16(a), vget_high_s16(b))};
}

LATHE_INLINE Bytes narrow_blocks(const Array<Ints, 4>& v, Shorts offset) {
  return simd::narrow<std::uint8_t>(v, offset);
}

}  // namespace lathe::detail::inline LATHE_ISA::simd

#pragma once

#include <arm_neon.h>

#include "lathe/simd/portable/memory.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

LATHE_INLINE Bytes load_prefix(const void* source, int bytes) {
  const auto* const first = static_cast<const std::uint8_t*>(source);
  const std::uint64_t low = bytes >= 8 ? simd::read<std::uint64_t>(first) : portable::read_prefix(first, bytes);
  const std::uint64_t high = bytes > 8 ? simd::read<std::uint64_t>(first + bytes - 8) >> (8 * (16 - bytes)) : 0;
  return vcombine_u8(vcreate_u8(low), vcreate_u8(high));
}

template <int bytes>
LATHE_INLINE Bytes load_first(const void* source) {
  if constexpr (bytes == 16) return simd::load_bits<std::uint8_t>(source);
  if constexpr (bytes == 8) return vcombine_u8(vld1_u8(static_cast<const std::uint8_t*>(source)), vdup_n_u8(0));
  return portable::load_first<bytes>(source);
}

template <int bytes>
LATHE_INLINE void store_first(void* destination, Bytes v) {
  if constexpr (bytes == 16) {
    simd::store_bits(destination, v);
  } else if constexpr (bytes == 8) {
    vst1_u8(static_cast<std::uint8_t*>(destination), vget_low_u8(v));
  } else {
    const std::uint32_t word = vgetq_lane_u32(vreinterpretq_u32_u8(v), 0);
    std::memcpy(destination, &word, bytes);
  }
}

template <class Lane, Byte Element>
LATHE_INLINE Vec<Lane> load_widened(const Element* source) {
  const uint8x8_t v = sizeof(Lane) == 2 ? vld1_u8(reinterpret_cast<const std::uint8_t*>(source))
                                        : vreinterpret_u8_u32(vdup_n_u32(simd::read<std::uint32_t>(source)));
  const Shorts shorts =
      std::is_signed_v<Element> ? vmovl_s8(vreinterpret_s8_u8(v)) : vreinterpretq_s16_u16(vmovl_u8(v));
  if constexpr (sizeof(Lane) == 2) {
    return simd::cast<Lane>(shorts);
  } else {
    return simd::cast<Lane>(Ints(vmovl_s16(vget_low_s16(shorts))));
  }
}

template <Byte Element>
LATHE_INLINE Vec<Element> narrow(const Array<Ints, 4>& v, Shorts offset) {
  const int16x8_t low = vqaddq_s16(vcombine_s16(vqmovn_s32(v[0]), vqmovn_s32(v[1])), offset);
  const int16x8_t high = vqaddq_s16(vcombine_s16(vqmovn_s32(v[2]), vqmovn_s32(v[3])), offset);
  if constexpr (std::is_signed_v<Element>) {
    return vcombine_s8(vqmovn_s16(low), vqmovn_s16(high));
  } else {
    return vcombine_u8(vqmovun_s16(low), vqmovun_s16(high));
  }
}

// On ARMv7 gcc has the half-precision intrinsics only with -mfp16-format, so the instructions are named here.
LATHE_INLINE Floats load_halves(const Half* source) {
  const uint8x8_t bits = vld1_u8(reinterpret_cast<const std::uint8_t*>(source));
#if defined(__aarch64__)
  return vcvt_f32_f16(vreinterpret_f16_u8(bits));
#elif __ARM_FP & 2
  float32x4_t v;
  asm("vcvt.f32.f16 %q0, %P1" : "=w"(v) : "w"(bits));
  return v;
#else
  return portable::expand_half_bits(vreinterpretq_s32_u32(vmovl_u16(vreinterpret_u16_u8(bits))));
#endif
}

LATHE_INLINE void store_halves(Half* destination, Floats v) {
#if defined(__aarch64__)
  const uint8x8_t bits = vreinterpret_u8_f16(vcvt_f16_f32(v));
#elif __ARM_FP & 2
  uint8x8_t bits;
  asm("vcvt.f16.f32 %P0, %q1" : "=w"(bits) : "w"(v.data));
#else
  const uint8x8_t bits = vreinterpret_u8_s16(vmovn_s32(portable::round_to_half_bits(v)));
#endif
  vst1_u8(reinterpret_cast<std::uint8_t*>(destination), bits);
}

}  // namespace lathe::detail::inline LATHE_ISA::simd

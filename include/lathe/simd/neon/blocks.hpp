#pragma once

#include <arm_neon.h>

#include "lathe/simd/portable/blocks.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

template <class Lane>
LATHE_INLINE Vec<Lane> slide(Vec<Lane> a, Vec<Lane> b) {
  return simd::cast<Lane>(Bytes(vextq_u8(simd::cast<std::uint8_t>(a), simd::cast<std::uint8_t>(b), sizeof(Lane))));
}

template <class Lane>
LATHE_INLINE Vec<Lane> slide_back(Vec<Lane> a, Vec<Lane> b) {
  return simd::cast<Lane>(Bytes(vextq_u8(simd::cast<std::uint8_t>(a), simd::cast<std::uint8_t>(b), 16 - sizeof(Lane))));
}

}  // namespace lathe::detail::inline LATHE_ISA::simd

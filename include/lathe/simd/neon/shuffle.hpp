#pragma once

#include <arm_neon.h>

#include "lathe/simd/portable/shuffle.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

template <class Lane>
LATHE_INLINE Array<Vec<Lane>, 2> unzip(Vec<Lane> a, Vec<Lane> b) {
  using Raw = Vec<Bits<Lane>>;
  const auto pair = [x = simd::cast<Bits<Lane>>(a), y = simd::cast<Bits<Lane>>(b)] {
    if constexpr (sizeof(Lane) == 1) return vuzpq_u8(x, y);
    if constexpr (sizeof(Lane) == 2) return vuzpq_u16(x, y);
    if constexpr (sizeof(Lane) == 4) return vuzpq_u32(x, y);
  }();
  return {simd::cast<Lane>(Raw(pair.val[0])), simd::cast<Lane>(Raw(pair.val[1]))};
}

template <class Lane>
LATHE_INLINE Array<Vec<Lane>, 2> zip(Vec<Lane> a, Vec<Lane> b) {
  using Raw = Vec<Bits<Lane>>;
  const auto pair = [x = simd::cast<Bits<Lane>>(a), y = simd::cast<Bits<Lane>>(b)] {
    if constexpr (sizeof(Lane) == 1) return vzipq_u8(x, y);
    if constexpr (sizeof(Lane) == 2) return vzipq_u16(x, y);
    if constexpr (sizeof(Lane) == 4) return vzipq_u32(x, y);
  }();
  return {simd::cast<Lane>(Raw(pair.val[0])), simd::cast<Lane>(Raw(pair.val[1]))};
}

template <int shift, Byte Element>
LATHE_INLINE Vec<Element> pack_shifted(Shorts a, Shorts b) {
  return simd::cast<Element>(Vec<std::int8_t>(vcombine_s8(vshrn_n_s16(a, shift), vshrn_n_s16(b, shift))));
}

LATHE_INLINE void transpose(Array<Floats, 4>& rows) {
  const auto even = simd::zip(rows[0], rows[2]);
  const auto odd = simd::zip(rows[1], rows[3]);
  const auto top = simd::zip(even[0], odd[0]);
  const auto bottom = simd::zip(even[1], odd[1]);
  rows = {top[0], top[1], bottom[0], bottom[1]};
}

}  // namespace lathe::detail::inline LATHE_ISA::simd

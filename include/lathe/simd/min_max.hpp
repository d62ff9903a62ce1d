// The lesser and the greater of integer lanes.
#pragma once

#include "lathe/simd/vector.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

template <class Lane>
LATHE_INLINE Vec<Lane> min(Vec<Lane> a, Vec<Lane> b) {
  return xsimd::min(a, b);
}

template <class Lane>
LATHE_INLINE Vec<Lane> max(Vec<Lane> a, Vec<Lane> b) {
  return xsimd::max(a, b);
}

// SSE2 has these four, but xsimd compares and selects.
#if defined(LATHE_SIMD_X86) && !defined(__SSE4_1__)
LATHE_INLINE Bytes min(Bytes a, Bytes b) { return _mm_min_epu8(a, b); }
LATHE_INLINE Bytes max(Bytes a, Bytes b) { return _mm_max_epu8(a, b); }
LATHE_INLINE Shorts min(Shorts a, Shorts b) { return _mm_min_epi16(a, b); }
LATHE_INLINE Shorts max(Shorts a, Shorts b) { return _mm_max_epi16(a, b); }
#endif

}  // namespace lathe::detail::inline LATHE_ISA::simd

#pragma once

#include "lathe/simd/portable/lookup.hpp"
#include "lathe/simd/x86/intrinsics.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

inline constexpr bool quick_look_up = true;

LATHE_INLINE Bytes look_up(const std::uint8_t* source, const Windows& windows, Bytes indices) {
  const auto one = [&](int i) { return x86::load_register<16>(source + windows[i]); };
#if LATHE_VECTOR_BITS == 128
  return _mm_shuffle_epi8(one(0), indices);
#else
  const auto two = [&](int i) { return _mm256_inserti128_si256(_mm256_castsi128_si256(one(i)), one(i + 1), 1); };
#if LATHE_VECTOR_BITS == 512
  return _mm512_shuffle_epi8(_mm512_inserti64x4(_mm512_castsi256_si512(two(0)), two(2), 1), indices);
#else
  return _mm256_shuffle_epi8(two(0), indices);
#endif
#endif
}

}  // namespace lathe::detail::inline LATHE_ISA::simd

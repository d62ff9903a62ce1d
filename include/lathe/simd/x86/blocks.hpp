#pragma once

#include "lathe/simd/portable/blocks.hpp"
#include "lathe/simd/x86/intrinsics.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

template <class Lane>
LATHE_INLINE Vec<Lane> slide(Vec<Lane> a, Vec<Lane> b) {
  const Ints x = simd::cast<std::int32_t>(a);
  const Ints y = simd::cast<std::int32_t>(b);
#if LATHE_VECTOR_BITS == 512
  if constexpr (sizeof(Lane) == 4) return simd::cast<Lane>(Ints(_mm512_alignr_epi32(y, x, 1)));
  return simd::cast<Lane>(Ints(_mm512_alignr_epi8(_mm512_alignr_epi64(y, x, 2), x, sizeof(Lane))));
#elif LATHE_VECTOR_BITS == 256
  return simd::cast<Lane>(Ints(_mm256_alignr_epi8(_mm256_permute2x128_si256(x, y, 0x21), x, sizeof(Lane))));
#else
  return simd::cast<Lane>(Ints(_mm_or_si128(_mm_srli_si128(x, sizeof(Lane)), _mm_slli_si128(y, 16 - sizeof(Lane)))));
#endif
}

template <class Lane>
LATHE_INLINE Vec<Lane> slide_back(Vec<Lane> a, Vec<Lane> b) {
  const Ints x = simd::cast<std::int32_t>(a);
  const Ints y = simd::cast<std::int32_t>(b);
#if LATHE_VECTOR_BITS == 512
  if constexpr (sizeof(Lane) == 4) return simd::cast<Lane>(Ints(_mm512_alignr_epi32(y, x, 15)));
  return simd::cast<Lane>(Ints(_mm512_alignr_epi8(y, _mm512_alignr_epi64(y, x, 6), 16 - sizeof(Lane))));
#elif LATHE_VECTOR_BITS == 256
  return simd::cast<Lane>(Ints(_mm256_alignr_epi8(y, _mm256_permute2x128_si256(x, y, 0x21), 16 - sizeof(Lane))));
#else
  return simd::cast<Lane>(Ints(_mm_or_si128(_mm_srli_si128(x, 16 - sizeof(Lane)), _mm_slli_si128(y, sizeof(Lane)))));
#endif
}

#if LATHE_VECTOR_BITS > 128

template <class Lane>
LATHE_INLINE Vec<Lane> load_blocks(const Lane* source, std::int64_t stride) {
  const auto two = [&](const Lane* first) {
    return _mm256_inserti128_si256(_mm256_castsi128_si256(x86::load_register<16>(first)),
                                   x86::load_register<16>(first + stride), 1);
  };
#if LATHE_VECTOR_BITS == 512
  return simd::cast<Lane>(Ints(_mm512_inserti64x4(_mm512_castsi256_si512(two(source)), two(source + 2 * stride), 1)));
#else
  return simd::cast<Lane>(Ints(two(source)));
#endif
}

template <class Lane>
LATHE_INLINE Array<Vec<Lane>, 2> zip_blocks(Vec<Lane> a, Vec<Lane> b) {
  const Ints x = simd::cast<std::int32_t>(a);
  const Ints y = simd::cast<std::int32_t>(b);
  const auto both = [](Ints low, Ints high) {
    return Array<Vec<Lane>, 2>{simd::cast<Lane>(low), simd::cast<Lane>(high)};
  };
  if constexpr (sizeof(Lane) == 1) return both(LATHE_MM(unpacklo_epi8)(x, y), LATHE_MM(unpackhi_epi8)(x, y));
  if constexpr (sizeof(Lane) == 2) return both(LATHE_MM(unpacklo_epi16)(x, y), LATHE_MM(unpackhi_epi16)(x, y));
  if constexpr (sizeof(Lane) == 4) return both(LATHE_MM(unpacklo_epi32)(x, y), LATHE_MM(unpackhi_epi32)(x, y));
}

// Combining first leaves one vector to put in order across the blocks, where `unzip` has two.
template <class Lane, class Combine>
LATHE_INLINE Vec<Lane> pairwise(Vec<Lane> a, Vec<Lane> b, const Combine& combine) {
  if constexpr (sizeof(Lane) == 4 && vector_bytes == 64) return portable::pairwise(a, b, combine);  // It needs none.
  Ints packed;
  if constexpr (sizeof(Lane) == 4) {
    const Floats even = LATHE_MM(shuffle_ps)(simd::cast<float>(a), simd::cast<float>(b), 0x88);
    const Floats odd = LATHE_MM(shuffle_ps)(simd::cast<float>(a), simd::cast<float>(b), 0xdd);
    packed = simd::cast<std::int32_t>(Vec<Lane>(combine(simd::cast<Lane>(even), simd::cast<Lane>(odd))));
  } else if constexpr (sizeof(Lane) == 2) {
    const auto pairs = [&](Vec<Lane> v) {
      return simd::cast<std::int32_t>(Vec<Lane>(combine(Vec<Lane>(LATHE_MM(slli_epi32)(v, 16)), v))) >> 16;
    };
    packed = LATHE_MM(packs_epi32)(pairs(a), pairs(b));
  } else {
    const auto pairs = [&](Vec<Lane> v) {
      return LATHE_MM(srli_epi16)(Vec<Lane>(combine(Vec<Lane>(LATHE_MM(slli_epi16)(v, 8)), v)), 8);
    };
    packed = LATHE_MM(packus_epi16)(pairs(a), pairs(b));
  }
  return simd::cast<Lane>(x86::order_packed(packed));
}

#endif

}  // namespace lathe::detail::inline LATHE_ISA::simd

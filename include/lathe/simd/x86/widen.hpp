#pragma once

#include "lathe/simd/portable/widen.hpp"
#include "lathe/simd/x86/intrinsics.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

namespace x86 {
/// The unpacks work inside each 128-bit block, so each block first gets its share of both halves.
template <class Lane>
LATHE_INLINE Vec<Lane> order_for_unpacks(Vec<Lane> v) {
#if LATHE_VECTOR_BITS == 512
  return _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 4, 1, 5, 2, 6, 3, 7), v);
#elif LATHE_VECTOR_BITS == 256
  return _mm256_permute4x64_epi64(v, 0xd8);
#else
  return v;
#endif
}
}  // namespace x86

LATHE_INLINE Array<Shorts, 2> raise_bytes(Vec<std::int8_t> v) {
  v = x86::order_for_unpacks(v);
  return {LATHE_MM(unpacklo_epi8)(Bytes(0), v), LATHE_MM(unpackhi_epi8)(Bytes(0), v)};
}

template <class Lane>
LATHE_INLINE Array<Ints, 2> widen(Vec<Lane> v) {
  v = x86::order_for_unpacks(v);
  const Shorts high = std::is_signed_v<Lane> ? Shorts(LATHE_MM(srai_epi16)(v, 15)) : Shorts(std::int16_t{0});
  return {LATHE_MM(unpacklo_epi16)(v, high), LATHE_MM(unpackhi_epi16)(v, high)};
}

template <Byte Element>
LATHE_INLINE Ints sum_bytes(Vec<Element> v) {
  if constexpr (std::is_signed_v<Element>) {
    const Bytes raised = simd::cast<std::uint8_t>(v) ^ Bytes(std::uint8_t{128});
    return Ints(LATHE_MM(sad_epu8)(raised, Ints(0))) - Ints(4 * 128);
  } else {
    return LATHE_MM(sad_epu8)(v, Ints(0));
  }
}

// xsimd 8's goes through its integer `select`.
LATHE_INLINE Shorts saturating_add(Shorts a, Shorts b) { return LATHE_MM(adds_epi16)(a, b); }

LATHE_INLINE Ints add_squares(Ints sums, Shorts v) { return sums + Ints(LATHE_MM(madd_epi16)(v, v)); }

LATHE_INLINE Shorts scale_shorts(Shorts a, Shorts b) {
#ifdef __SSSE3__
  return LATHE_MM(mulhrs_epi16)(a, b);
#else
  const __m128i rounded = _mm_avg_epu16(_mm_srli_epi16(_mm_mullo_epi16(a, b), 14), _mm_setzero_si128());
  return _mm_add_epi16(_mm_slli_epi16(_mm_mulhi_epi16(a, b), 1), rounded);
#endif
}

template <Byte Element>
LATHE_INLINE Vec<Element> saturate_shorts(Shorts a, Shorts b) {
  return x86::order_packed<Element>(std::is_signed_v<Element> ? LATHE_MM(packs_epi16)(a, b)
                                                              : LATHE_MM(packus_epi16)(a, b));
}

template <Byte Element>
LATHE_INLINE Vec<Element> narrow_shorts(Shorts v) {
  return simd::saturate_shorts<Element>(v, v);
}

LATHE_INLINE Array<Ints, 2> multiply_blocks(Shorts a, Shorts b) {
  const Shorts low = LATHE_MM(mullo_epi16)(a, b);
  const Shorts high = LATHE_MM(mulhi_epi16)(a, b);
  return {LATHE_MM(unpacklo_epi16)(low, high), LATHE_MM(unpackhi_epi16)(low, high)};
}

LATHE_INLINE Bytes narrow_blocks(const Array<Ints, 4>& v, Shorts offset) {
  return LATHE_MM(packus_epi16)(LATHE_MM(adds_epi16)(LATHE_MM(packs_epi32)(v[0], v[1]), offset),
                                LATHE_MM(adds_epi16)(LATHE_MM(packs_epi32)(v[2], v[3]), offset));
}

}  // namespace lathe::detail::inline LATHE_ISA::simd

#pragma once

#include "lathe/simd/portable/shuffle.hpp"
#include "lathe/simd/x86/intrinsics.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

template <class Lane>
LATHE_INLINE Array<Vec<Lane>, 2> unzip(Vec<Lane> a, Vec<Lane> b) {
#if LATHE_VECTOR_BITS == 512
  // Each 64 bits first get their even lanes into their first word.
  const auto sorted = [](Vec<Lane> v) -> Vec<Lane> {
    if constexpr (sizeof(Lane) == 4) return v;
    const __m512i order = sizeof(Lane) == 2 ? _mm512_set4_epi32(0x0f0e0b0a, 0x0d0c0908, 0x07060302, 0x05040100)
                                            : _mm512_set4_epi32(0x0f0d0b09, 0x0e0c0a08, 0x07050301, 0x06040200);
    return simd::cast<Lane>(Ints(_mm512_shuffle_epi8(simd::cast<std::int32_t>(v), order)));
  };
  const Ints even = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
  return {x86::choose_words(sorted(a), sorted(b), even), x86::choose_words(sorted(a), sorted(b), even + 1)};
#else
  const auto in_order = [](Ints packed) { return simd::cast<Lane>(x86::order_packed(packed)); };
  if constexpr (sizeof(Lane) == 4) {
    const Floats x = simd::cast<float>(a);
    const Floats y = simd::cast<float>(b);
    return {in_order(simd::cast<std::int32_t>(Floats(LATHE_MM(shuffle_ps)(x, y, 0x88)))),
            in_order(simd::cast<std::int32_t>(Floats(LATHE_MM(shuffle_ps)(x, y, 0xdd))))};
  } else if constexpr (sizeof(Lane) == 2) {
    const Ints x = simd::cast<std::int32_t>(a);
    const Ints y = simd::cast<std::int32_t>(b);
    return {in_order(LATHE_MM(packs_epi32)((x << 16) >> 16, (y << 16) >> 16)),
            in_order(LATHE_MM(packs_epi32)(x >> 16, y >> 16))};
  } else {
    const Shorts low(std::int16_t{0xff});
    return {in_order(LATHE_MM(packus_epi16)(simd::cast<std::int16_t>(a) & low, simd::cast<std::int16_t>(b) & low)),
            in_order(LATHE_MM(packus_epi16)(LATHE_MM(srli_epi16)(a, 8), LATHE_MM(srli_epi16)(b, 8)))};
  }
#endif
}

template <class Lane>
LATHE_INLINE Array<Vec<Lane>, 2> zip(Vec<Lane> a, Vec<Lane> b) {
#if LATHE_VECTOR_BITS == 512
  if constexpr (sizeof(Lane) == 4) {
    const Ints turns = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    return {x86::choose_words(a, b, turns), x86::choose_words(a, b, turns + 8)};
  }
#endif
  const Ints x = simd::cast<std::int32_t>(a);
  const Ints y = simd::cast<std::int32_t>(b);
  constexpr int size = sizeof(Lane);
  const Ints low = size == 1   ? LATHE_MM(unpacklo_epi8)(x, y)
                   : size == 2 ? LATHE_MM(unpacklo_epi16)(x, y)
                               : LATHE_MM(unpacklo_epi32)(x, y);
  const Ints high = size == 1   ? LATHE_MM(unpackhi_epi8)(x, y)
                    : size == 2 ? LATHE_MM(unpackhi_epi16)(x, y)
                                : LATHE_MM(unpackhi_epi32)(x, y);
  // The unpacks work inside each 128-bit block.
#if LATHE_VECTOR_BITS == 512
  const Ints first = _mm512_permutex2var_epi64(low, _mm512_setr_epi64(0, 1, 8, 9, 2, 3, 10, 11), high);
  const Ints second = _mm512_permutex2var_epi64(low, _mm512_setr_epi64(4, 5, 12, 13, 6, 7, 14, 15), high);
#elif LATHE_VECTOR_BITS == 256
  const Ints first = _mm256_inserti128_si256(low, _mm256_castsi256_si128(high), 1);
  const Ints second = _mm256_permute2x128_si256(low, high, 0x31);
#else
  const Ints first = low;
  const Ints second = high;
#endif
  return {simd::cast<Lane>(first), simd::cast<Lane>(second)};
}

template <int shift, Byte Element>
LATHE_INLINE Vec<Element> pack_shifted(Shorts a, Shorts b) {
  return x86::order_packed<Element>(std::is_signed_v<Element> ? LATHE_MM(packs_epi16)(a >> shift, b >> shift)
                                                              : LATHE_MM(packus_epi16)(a >> shift, b >> shift));
}

LATHE_INLINE void transpose(Array<Floats, lanes<float>>& rows) {
  // First each 4x4 square inside a 128-bit block, then the blocks.
  simd::unroll<lanes<float> / 4>([&](int group) {
    Floats* const r = &rows[4 * group];
    const Floats low01 = LATHE_MM(unpacklo_ps)(r[0], r[1]);
    const Floats high01 = LATHE_MM(unpackhi_ps)(r[0], r[1]);
    const Floats low23 = LATHE_MM(unpacklo_ps)(r[2], r[3]);
    const Floats high23 = LATHE_MM(unpackhi_ps)(r[2], r[3]);
    r[0] = LATHE_MM(shuffle_ps)(low01, low23, 0x44);
    r[1] = LATHE_MM(shuffle_ps)(low01, low23, 0xee);
    r[2] = LATHE_MM(shuffle_ps)(high01, high23, 0x44);
    r[3] = LATHE_MM(shuffle_ps)(high01, high23, 0xee);
  });
#if LATHE_VECTOR_BITS == 512
  simd::unroll<4>([&](int i) {
    const __m512 even01 = _mm512_shuffle_f32x4(rows[i], rows[i + 4], 0x88);
    const __m512 odd01 = _mm512_shuffle_f32x4(rows[i], rows[i + 4], 0xdd);
    const __m512 even23 = _mm512_shuffle_f32x4(rows[i + 8], rows[i + 12], 0x88);
    const __m512 odd23 = _mm512_shuffle_f32x4(rows[i + 8], rows[i + 12], 0xdd);
    rows[i] = _mm512_shuffle_f32x4(even01, even23, 0x88);
    rows[i + 4] = _mm512_shuffle_f32x4(odd01, odd23, 0x88);
    rows[i + 8] = _mm512_shuffle_f32x4(even01, even23, 0xdd);
    rows[i + 12] = _mm512_shuffle_f32x4(odd01, odd23, 0xdd);
  });
#elif LATHE_VECTOR_BITS == 256
  simd::unroll<4>([&](int i) {
    const __m256 low = _mm256_insertf128_ps(rows[i], _mm256_castps256_ps128(rows[i + 4]), 1);
    rows[i + 4] = _mm256_permute2f128_ps(rows[i], rows[i + 4], 0x31);
    rows[i] = low;
  });
#endif
}

}  // namespace lathe::detail::inline LATHE_ISA::simd

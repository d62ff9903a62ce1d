// Most x86 intrinsics differ between the vector widths in their prefix alone.
#pragma once

#include <immintrin.h>

#include "lathe/simd/vector.hpp"

#if LATHE_VECTOR_BITS == 512
#define LATHE_MM(name) _mm512_##name
#elif LATHE_VECTOR_BITS == 256
#define LATHE_MM(name) _mm256_##name
#else
#define LATHE_MM(name) _mm_##name
#endif

namespace lathe::detail::inline LATHE_ISA::simd::x86 {

/// A register of exactly `bytes` bytes, or the low part of the smallest one.
template <int bytes>
LATHE_INLINE auto load_register(const void* source) {
  if constexpr (bytes == 4) return _mm_cvtsi32_si128(simd::read<int>(source));
  if constexpr (bytes == 8) return _mm_loadl_epi64(static_cast<const __m128i*>(source));
  if constexpr (bytes == 16) return _mm_loadu_si128(static_cast<const __m128i*>(source));
#if LATHE_VECTOR_BITS > 128
  if constexpr (bytes == 32) return _mm256_loadu_si256(static_cast<const __m256i*>(source));
#endif
}

/// Packs work inside each 128-bit block. This moves what one of them took from its first operand before what it took
/// from its second.
template <class Lane>
LATHE_INLINE Vec<Lane> order_packed(Vec<Lane> v) {
#if LATHE_VECTOR_BITS == 512
  return _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), v);
#elif LATHE_VECTOR_BITS == 256
  return _mm256_permute4x64_epi64(v, 0xd8);
#else
  return v;
#endif
}

/// The same after two rounds of packs, from four operands.
template <class Lane>
LATHE_INLINE Vec<Lane> order_packed_twice(Vec<Lane> v) {
#if LATHE_VECTOR_BITS == 512
  return _mm512_permutexvar_epi32(_mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), v);
#elif LATHE_VECTOR_BITS == 256
  return _mm256_permutevar8x32_epi32(v, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
#else
  return v;
#endif
}

#if LATHE_VECTOR_BITS == 512
/// A mask of 0 to 64 lanes.
LATHE_INLINE std::uint64_t first_bits(int count) { return count == 64 ? ~0ULL : (1ULL << count) - 1; }

/// The 32-bit lanes of `a` and then `b` that `indices` name.
template <class Lane>
LATHE_INLINE Vec<Lane> choose_words(Vec<Lane> a, Vec<Lane> b, Ints indices) {
  return simd::cast<Lane>(
      Ints(_mm512_permutex2var_epi32(simd::cast<std::int32_t>(a), indices, simd::cast<std::int32_t>(b))));
}
#endif

/// Copies each odd 32-bit lane into the even one before it, where the widening multiplies read.
LATHE_INLINE Ints odd_to_even(Ints v) {
#if LATHE_VECTOR_BITS == 512
  return _mm512_shuffle_epi32(v, _MM_PERM_DDBB);
#else
  return LATHE_MM(shuffle_epi32)(v, 0xf5);
#endif
}

/// The high halves of the 64-bit lanes of two vectors, in turns.
LATHE_INLINE Ints high_halves(Ints even, Ints odd) {
#if LATHE_VECTOR_BITS == 512
  return _mm512_mask_shuffle_epi32(odd, 0x5555, even, _MM_PERM_DDBB);
#elif LATHE_VECTOR_BITS == 256
  return _mm256_blend_epi32(odd_to_even(even), odd, 0xaa);
#else
  return _mm_or_si128(_mm_srli_epi64(even, 32), _mm_and_si128(odd, _mm_set_epi32(-1, 0, -1, 0)));
#endif
}

}  // namespace lathe::detail::inline LATHE_ISA::simd::x86

#pragma once

#include <limits>

#include "lathe/simd/portable/arithmetic.hpp"
#include "lathe/simd/x86/intrinsics.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

#if defined(__FMA__) || LATHE_VECTOR_BITS == 512
LATHE_INLINE Floats fma(Floats a, Floats b, Floats c) { return LATHE_MM(fmadd_ps)(a, b, c); }
#endif

// -ffast-math would turn the intrinsic into a reciprocal estimate.
LATHE_INLINE Floats divide(Floats a, Floats b) {
#ifdef __AVX__
  asm("vdivps {%2, %1, %0|%0, %1, %2}" : "=v"(a.data) : "v"(a.data), "v"(b.data));
#else
  asm("divps {%1, %0|%0, %1}" : "+x"(a.data) : "x"(b.data));
#endif
  return a;
}

LATHE_INLINE Floats sqrt(Floats v) { return LATHE_MM(sqrt_ps)(v); }

// maxps and minps return their second operand if either is NaN.

LATHE_INLINE Floats maximum(Floats a, Floats b) {
#if LATHE_VECTOR_BITS == 512
  return _mm512_mask_max_ps(a, _mm512_cmp_ps_mask(a, a, _CMP_ORD_Q), a, b);
#else
  return LATHE_MM(or_ps)(LATHE_MM(max_ps)(a, b), xsimd::isnan(a));
#endif
}

LATHE_INLINE Floats minimum(Floats a, Floats b) {
#if LATHE_VECTOR_BITS == 512
  return _mm512_mask_min_ps(a, _mm512_cmp_ps_mask(a, a, _CMP_ORD_Q), a, b);
#else
  return LATHE_MM(or_ps)(LATHE_MM(min_ps)(a, b), xsimd::isnan(a));
#endif
}

#if LATHE_VECTOR_BITS < 512
namespace x86 {
/// All ones where either is NaN.
LATHE_INLINE Floats unordered(Floats a, Floats b) {
#if LATHE_VECTOR_BITS == 256
  return _mm256_cmp_ps(a, b, _CMP_UNORD_Q);
#else
  return _mm_cmpunord_ps(a, b);
#endif
}
}  // namespace x86
#endif

LATHE_INLINE Floats maximum(Floats a, Floats b, Floats c) {
#if LATHE_VECTOR_BITS == 512
  asm("" : "+v"(a.data), "+v"(b.data));  // gcc would load each twice, often across two cache lines.
  return _mm512_mask_max_ps(simd::cast<float>(Ints(-1)), _mm512_cmp_ps_mask(a, b, _CMP_ORD_Q), _mm512_max_ps(a, b), c);
#else
  return LATHE_MM(or_ps)(LATHE_MM(max_ps)(LATHE_MM(max_ps)(a, b), c), x86::unordered(a, b));
#endif
}

LATHE_INLINE Floats minimum(Floats a, Floats b, Floats c) {
#if LATHE_VECTOR_BITS == 512
  asm("" : "+v"(a.data), "+v"(b.data));
  return _mm512_mask_min_ps(simd::cast<float>(Ints(-1)), _mm512_cmp_ps_mask(a, b, _CMP_ORD_Q), _mm512_min_ps(a, b), c);
#else
  return LATHE_MM(or_ps)(LATHE_MM(min_ps)(LATHE_MM(min_ps)(a, b), c), x86::unordered(a, b));
#endif
}

LATHE_INLINE Floats clamp_below(Floats v, Floats lower) { return LATHE_MM(max_ps)(lower, v); }
LATHE_INLINE Floats clamp_above(Floats v, Floats upper) { return LATHE_MM(min_ps)(upper, v); }
LATHE_INLINE Floats clamp(Floats v, Floats lower, Floats upper) {
  return simd::clamp_above(simd::clamp_below(v, lower), upper);
}

LATHE_INLINE Ints round_to_int(Floats v) { return LATHE_MM(cvtps_epi32)(v); }

// SSE2 multiplies unsigned numbers alone: the high half of (a + 2^31) * 2b + 2^31 is the result plus b.
LATHE_INLINE Ints multiply_high(Ints a, Ints b) {
  const Ints biased = a ^ Ints(std::numeric_limits<std::int32_t>::min());
  const Ints doubled = b << 1;
  const Ints half = simd::cast<std::int32_t>(Vec<std::int64_t>(std::int64_t{1} << 31));
  const Ints even = LATHE_MM(add_epi64)(LATHE_MM(mul_epu32)(biased, doubled), half);
  const Ints odd = LATHE_MM(add_epi64)(LATHE_MM(mul_epu32)(x86::odd_to_even(biased), x86::odd_to_even(doubled)), half);
  return x86::high_halves(even, odd) - b;
}

#if LATHE_VECTOR_BITS > 128

LATHE_INLINE Ints shift_left(Ints v, Ints counts) { return LATHE_MM(sllv_epi32)(v, counts); }
LATHE_INLINE Ints shift_right(Ints v, Ints counts) { return LATHE_MM(srav_epi32)(v, counts); }
LATHE_INLINE Ints shift_all_right(Ints v, int count) { return simd::shift_right(v, Ints(count)); }

#else

namespace x86 {
/// SSE shifts all lanes by one count, so this shifts four times and keeps a lane of each result.
template <class Shift>
LATHE_INLINE Ints shift_each(Ints counts, const Shift& shift) {
  const __m128i low = _mm_unpacklo_epi32(counts, _mm_setzero_si128());
  const __m128i high = _mm_unpackhi_epi32(counts, _mm_setzero_si128());
  const __m128i first = _mm_unpacklo_epi64(shift(low), shift(_mm_srli_si128(low, 8)));
  const __m128i second = _mm_unpackhi_epi64(shift(high), shift(_mm_srli_si128(high, 8)));
  return _mm_castps_si128(_mm_shuffle_ps(_mm_castsi128_ps(first), _mm_castsi128_ps(second), 0xcc));
}
}  // namespace x86

LATHE_INLINE Ints shift_left(Ints v, Ints counts) {
  return x86::shift_each(counts, [&](__m128i count) { return _mm_sll_epi32(v, count); });
}
LATHE_INLINE Ints shift_right(Ints v, Ints counts) {
  return x86::shift_each(counts, [&](__m128i count) { return _mm_sra_epi32(v, count); });
}

#endif

}  // namespace lathe::detail::inline LATHE_ISA::simd

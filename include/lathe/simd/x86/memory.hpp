#pragma once

#include "lathe/simd/portable/memory.hpp"
#include "lathe/simd/x86/intrinsics.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

LATHE_INLINE Bytes load_prefix(const void* source, int bytes) {
#if LATHE_VECTOR_BITS == 512
  return _mm512_maskz_loadu_epi8(x86::first_bits(bytes), source);
#else
  // Through general registers: a vector load of bytes that were just stored in pieces would stall.
  const auto load_block = [](const std::uint8_t* first, int count) {
    const std::uint64_t low = count >= 8 ? simd::read<std::uint64_t>(first) : portable::read_prefix(first, count);
    const std::uint64_t high = count > 8 ? simd::read<std::uint64_t>(first + count - 8) >> (8 * (16 - count)) : 0;
    return _mm_set_epi64x(static_cast<std::int64_t>(high), static_cast<std::int64_t>(low));
  };
  const auto* const first = static_cast<const std::uint8_t*>(source);
#if LATHE_VECTOR_BITS == 256
  if (bytes < 16) return _mm256_set_m128i(_mm_setzero_si128(), load_block(first, bytes));
  return _mm256_set_m128i(load_block(first + 16, bytes - 16), x86::load_register<16>(first));
#else
  return load_block(first, bytes);
#endif
#endif
}

#if LATHE_VECTOR_BITS == 512
template <int bytes>
LATHE_INLINE Bytes load_first(const void* source) {
  if constexpr (bytes == 16) return _mm512_castsi128_si512(x86::load_register<16>(source));
  if constexpr (bytes == 32) return _mm512_castsi256_si512(x86::load_register<32>(source));
  return simd::load_prefix(source, bytes);
}

template <class Element, int most>
LATHE_INLINE void store_prefix(Element* destination, const Array<Element, most>& elements, int count) {
  const std::uint64_t mask = x86::first_bits(count * static_cast<int>(sizeof(Element)));
  if constexpr (sizeof elements == 64) {
    _mm512_mask_storeu_epi8(destination, mask, simd::load_bits<std::uint8_t>(&elements));
  } else if constexpr (sizeof elements == 32) {
    _mm256_mask_storeu_epi8(destination, static_cast<__mmask32>(mask), x86::load_register<32>(&elements));
  } else {
    _mm_mask_storeu_epi8(destination, static_cast<__mmask16>(mask), x86::load_register<16>(&elements));
  }
}
#endif

template <int bytes>
LATHE_INLINE void store_first(void* destination, Bytes v) {
#if LATHE_VECTOR_BITS == 512
  const __m128i low = _mm512_castsi512_si128(v);
  if constexpr (bytes == 32) return _mm256_storeu_si256(static_cast<__m256i*>(destination), _mm512_castsi512_si256(v));
#elif LATHE_VECTOR_BITS == 256
  const __m128i low = _mm256_castsi256_si128(v);
#else
  const __m128i low = v;
#endif
  if constexpr (bytes == vector_bytes) {
    simd::store_bits(destination, v);
  } else if constexpr (bytes == 16) {
    _mm_storeu_si128(static_cast<__m128i*>(destination), low);
  } else if constexpr (bytes == 8) {
    _mm_storel_epi64(static_cast<__m128i*>(destination), low);
  } else if constexpr (bytes <= 4) {
    const int word = _mm_cvtsi128_si32(low);
    std::memcpy(destination, &word, bytes);
  }
}

template <class Lane, Byte Element>
LATHE_INLINE Vec<Lane> load_widened(const Element* source) {
  constexpr bool is_signed = std::is_signed_v<Element>;
  const auto v = x86::load_register<lanes<Lane>>(source);
#ifdef __SSE4_1__
  if constexpr (sizeof(Lane) == 2) {
    return is_signed ? LATHE_MM(cvtepi8_epi16)(v) : LATHE_MM(cvtepu8_epi16)(v);
  } else {
    return is_signed ? LATHE_MM(cvtepi8_epi32)(v) : LATHE_MM(cvtepu8_epi32)(v);
  }
#else
  const __m128i doubled = _mm_unpacklo_epi8(v, v);
  if constexpr (sizeof(Lane) == 2) {
    return is_signed ? _mm_srai_epi16(doubled, 8) : _mm_srli_epi16(doubled, 8);
  } else {
    const __m128i repeated = _mm_unpacklo_epi16(doubled, doubled);
    return is_signed ? _mm_srai_epi32(repeated, 24) : _mm_srli_epi32(repeated, 24);
  }
#endif
}

template <Byte Element>
LATHE_INLINE Vec<Element> narrow(const Array<Ints, 4>& v, Shorts offset) {
  const auto low = LATHE_MM(adds_epi16)(LATHE_MM(packs_epi32)(v[0], v[1]), offset);
  const auto high = LATHE_MM(adds_epi16)(LATHE_MM(packs_epi32)(v[2], v[3]), offset);
  return x86::order_packed_twice<Element>(std::is_signed_v<Element> ? LATHE_MM(packs_epi16)(low, high)
                                                                    : LATHE_MM(packus_epi16)(low, high));
}

#if defined(__F16C__) || LATHE_VECTOR_BITS == 512

LATHE_INLINE Floats load_halves(const Half* source) {
  Floats v = LATHE_MM(cvtph_ps)(x86::load_register<vector_bytes / 2>(source));
#ifdef __clang__
  asm("" : "+v"(v.data));  // Or else clang moves a comparison with 0 back to the halves, and does it lane by lane.
#endif
  return v;
}

LATHE_INLINE void store_halves(Half* destination, Floats v) {
  constexpr int rounding = _MM_FROUND_TO_NEAREST_INT;
#if LATHE_VECTOR_BITS == 512
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(destination), _mm512_maskz_cvtps_ph(0xffff, v, rounding));
#elif LATHE_VECTOR_BITS == 256
  __m128i halves = _mm256_cvtps_ph(v, rounding);
  asm("" : "+x"(halves));  // On Zen the form that stores takes twice as long as a conversion and a store.
  _mm_storeu_si128(reinterpret_cast<__m128i*>(destination), halves);
#else
  _mm_storel_epi64(reinterpret_cast<__m128i*>(destination), _mm_cvtps_ph(v, rounding));
#endif
}

#else

LATHE_INLINE Floats load_halves(const Half* source) {
  const auto halves = x86::load_register<vector_bytes / 2>(source);
#ifdef __SSE4_1__
  return portable::expand_half_bits(LATHE_MM(cvtepu16_epi32)(halves));
#else
  return portable::expand_half_bits(_mm_unpacklo_epi16(halves, _mm_setzero_si128()));
#endif
}

LATHE_INLINE void store_halves(Half* destination, Floats v) {
  const Ints extended = (portable::round_to_half_bits(v) << 16) >> 16;  // So that the signed pack does not saturate.
  simd::store_first<vector_bytes / 2>(destination,
                                      x86::order_packed<std::uint8_t>(LATHE_MM(packs_epi32)(extended, extended)));
}

#endif

}  // namespace lathe::detail::inline LATHE_ISA::simd

#pragma once

#include "lathe/simd/blocks.hpp"
#include "lathe/simd/portable/dot.hpp"
#include "lathe/simd/x86/intrinsics.hpp"

#if defined(__AVX512VNNI__) && defined(__AVX512VL__)
#define LATHE_VNNI(name) LATHE_MM(name##_epi32)
#elif defined(__AVXVNNI__) && LATHE_VECTOR_BITS == 256
#define LATHE_VNNI(name) _mm256_##name##_avx_epi32
#endif

namespace lathe::detail::inline LATHE_ISA::simd {
namespace x86 {

/// sums + a0 b0 + a1 b1 for each pair of 16-bit lanes.
LATHE_INLINE Ints add_pair_products(Ints sums, Ints a, Ints b) {
#if defined(LATHE_VNNI) && LATHE_VECTOR_BITS == 512 && defined(__clang__)
  // It would split the intrinsic in two, for a shorter wait that these loops do not need.
  asm("vpdpwssd {%2, %1, %0|%0, %1, %2}" : "+v"(sums.data) : "v"(a.data), "v"(b.data));
  return sums;
#elif defined(LATHE_VNNI)
  return LATHE_VNNI(dpwssd)(sums, a, b);
#else
  // Left to itself, a compiler regroups the additions or copies the sums to and fro, and runs out of registers.
  const Ints products = LATHE_MM(madd_epi16)(a, b);
#ifdef __AVX__
  asm("vpaddd {%1, %0, %0|%0, %0, %1}" : "+v"(sums.data) : "v"(products.data));
#else
  asm("paddd {%1, %0|%0, %1}" : "+x"(sums.data) : "x"(products.data));
#endif
  return sums;
#endif
}

}  // namespace x86

#ifdef LATHE_VNNI

struct IntegerDot : portable::DotBase<std::uint8_t, std::int8_t> {
  static constexpr std::string_view name = "gemm vpdpbusd";

  template <int word, Side weights>
  LATHE_INLINE static Ints multiply_add(Ints sums, Ints left, Ints right) {
    return weights == Side::right ? LATHE_VNNI(dpbusd)(sums, left, right) : LATHE_VNNI(dpbusd)(sums, right, left);
  }

  LATHE_INLINE static Ints add_products(Ints sums, Ints inputs, Ints weights) {
    return LATHE_VNNI(dpbusd)(sums, inputs, weights);
  }

  /// With the words of each line sorted into blocks first, the zips need not cross those.
  LATHE_INLINE static Array<Ints, 4> interleave(const Array<Bytes, 4>& lines) {
    const auto sorted = [order =
                             (iota<std::int32_t>() & 3) * (lanes<float> / 4) + (iota<std::int32_t>() >> 2)](Bytes v) {
#if LATHE_VECTOR_BITS == 512
      return Bytes(_mm512_permutexvar_epi32(order, v));
#else
      return Bytes(_mm256_permutevar8x32_epi32(v, order));
#endif
    };
    const auto first = simd::zip_blocks(sorted(lines[0]), sorted(lines[1]));
    const auto second = simd::zip_blocks(sorted(lines[2]), sorted(lines[3]));
    const auto low = simd::zip_blocks(simd::cast<std::int16_t>(first[0]), simd::cast<std::int16_t>(second[0]));
    const auto high = simd::zip_blocks(simd::cast<std::int16_t>(first[1]), simd::cast<std::int16_t>(second[1]));
    return {simd::cast<Word>(low[0]), simd::cast<Word>(low[1]), simd::cast<Word>(high[0]), simd::cast<Word>(high[1])};
  }
};

#else

/// `pmaddubsw` would take bytes, but it saturates.
struct IntegerDot : portable::DotBase<std::int16_t, std::int16_t> {
  static constexpr std::string_view name = "gemm pmaddwd";

  template <int word, Side weights>
  LATHE_INLINE static Ints multiply_add(Ints sums, Ints left, Ints right) {
    return x86::add_pair_products(sums, left, right);
  }
};

#endif

struct IntegerTaps : portable::TapsBase<std::int16_t, 2> {
  template <class Element>
  static constexpr int offset = std::is_signed_v<Element> ? 128 : 0;

  static constexpr bool loads_lone_taps = true;

  template <Byte Element>
  LATHE_INLINE static Shorts load(const Array<const Element*, 1>& taps) {
    const Ints values = simd::load<std::int32_t>(reinterpret_cast<const std::uint8_t*>(taps[0]));
    return simd::cast<std::int16_t>(std::is_signed_v<Element> ? values ^ Ints(0x80) : values);
  }

  template <Byte Element>
  LATHE_INLINE static Shorts load(const Array<const Element*, 2>& taps) {
#if LATHE_VECTOR_BITS == 256
    // The broadcasts are plain loads, which leaves one shuffle where widening and interleaving would take three.
    const __m256i first = _mm256_broadcastq_epi64(x86::load_register<8>(taps[0]));
    const __m256i second = _mm256_broadcastq_epi64(x86::load_register<8>(taps[1]));
    const __m256i both = _mm256_blend_epi32(first, second, 0xcc);
    const __m256i pairs =
        _mm256_shuffle_epi8(both, _mm256_setr_epi8(0, -1, 8, -1, 1, -1, 9, -1, 2, -1, 10, -1, 3, -1, 11, -1,  //
                                                   4, -1, 12, -1, 5, -1, 13, -1, 6, -1, 14, -1, 7, -1, 15, -1));
    return std::is_signed_v<Element> ? _mm256_xor_si256(pairs, _mm256_set1_epi16(0x80)) : pairs;
#else
    const auto first = x86::load_register<width>(taps[0]);
    const auto second = x86::load_register<width>(taps[1]);
#if LATHE_VECTOR_BITS == 512
    // The same with two shuffles, for four.
    const Ints order = (simd::iota<std::int32_t>() | Ints(~0xff00ff)) | (simd::iota<std::int32_t>() << 16);
    const Shorts pairs = _mm512_mask_shuffle_epi8(_mm512_shuffle_epi8(_mm512_broadcast_i32x4(first), order),
                                                  0x4444444444444444, _mm512_broadcast_i32x4(second), order);
#else
    const Shorts pairs = _mm_unpacklo_epi8(_mm_unpacklo_epi8(first, second), _mm_setzero_si128());
#endif
    return std::is_signed_v<Element> ? pairs ^ Shorts(std::int16_t{0x80}) : pairs;
#endif
  }

  LATHE_INLINE static void multiply_add(Sums& sums, Shorts x, Shorts w) {
    sums[0] = x86::add_pair_products(sums[0], simd::cast<std::int32_t>(x), simd::cast<std::int32_t>(w));
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::simd

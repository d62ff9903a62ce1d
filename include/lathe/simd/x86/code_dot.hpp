#pragma once

#include "lathe/simd/portable/code_dot.hpp"
#include "lathe/simd/x86/dot.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

#ifdef LATHE_VNNI

struct CodeDot : portable::CodeDot {
  static constexpr std::string_view name = "projection vpdpbusd";
  static constexpr int rows = registers == 32 ? 6 : 3;

  template <int bits, int word>
  LATHE_INLINE static Ints multiply_add(Ints sums, Ints input, Ints codes) {
    return LATHE_VNNI(dpbusd)(sums, codes, input);
  }
};

#elif defined(__SSSE3__)

/// `pmaddubsw` saturates unless its unsigned bytes are at most 128. So a code of 8 bits hands its sign to the input.
struct CodeDot : portable::CodeDot {
  static constexpr std::string_view name = "projection pmaddubsw";
  static constexpr int rows = registers == 32 ? 4 : 3;
  static constexpr bool signed_codes = true;

  template <int bits, int word>
  LATHE_INLINE static Ints multiply_add(Ints sums, Ints input, Ints codes) {
    if constexpr (bits == 8) {
#if LATHE_VECTOR_BITS == 512
      input = _mm512_mask_sub_epi8(input, _mm512_movepi8_mask(codes), _mm512_setzero_si512(), input);
#else
      input = LATHE_MM(sign_epi8)(input, codes);
#endif
      codes = LATHE_MM(abs_epi8)(codes);
    }
    return x86::add_pair_products(sums, LATHE_MM(maddubs_epi16)(codes, input), Ints(0x10001));
  }
};

#else

/// The even bytes and the odd ones, in 16 bits.
struct CodeDot : portable::CodeDot {
  static constexpr std::string_view name = "projection pmaddwd";

  template <int bits, int word>
  LATHE_INLINE static Ints multiply_add(Ints sums, Ints input, Ints codes) {
    sums = x86::add_pair_products(sums, _mm_srai_epi16(_mm_slli_epi16(input, 8), 8), codes & Ints(0xff00ff));
    return x86::add_pair_products(sums, _mm_srai_epi16(input, 8), _mm_srli_epi16(codes, 8));
  }
};

#endif

}  // namespace lathe::detail::inline LATHE_ISA::simd

#pragma once

#include <cstdint>

#include "lathe/simd/portable/bf16.hpp"

#if defined(__AVX512BF16__) && LATHE_VECTOR_BITS == 512

namespace lathe::detail::inline LATHE_ISA::simd {

inline constexpr bool has_bf16 = true;

LATHE_INLINE Vec<std::uint16_t> round_to_bf16(Floats first, Floats second) {
  return reinterpret_cast<__m512i>(_mm512_cvtne2ps_pbh(second, first));
}

LATHE_INLINE Floats add_bf16_products(Floats sums, Floats a, Floats b) {
  return _mm512_dpbf16_ps(sums, reinterpret_cast<__m512bh>(a.data), reinterpret_cast<__m512bh>(b.data));
}

}  // namespace lathe::detail::inline LATHE_ISA::simd

#endif

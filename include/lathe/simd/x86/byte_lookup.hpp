#pragma once

#include "lathe/simd/x86/intrinsics.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

#if LATHE_VECTOR_BITS == 512 && defined(__AVX512VBMI__)

/// A permute covers a quarter of the table. Four of them, in two masked pairs, are faster than two that cover half.
class ByteLookup {
 public:
  static constexpr bool quick = true;

  LATHE_INLINE explicit ByteLookup(const std::array<std::uint8_t, 256>& table) {
    simd::unroll<4>([&](int i) { quarters_[i] = simd::load_bits<std::uint8_t>(table.data() + 64 * i); });
  }

  LATHE_INLINE Bytes operator()(Bytes indices) const {
    const __mmask64 odd = _mm512_movepi8_mask(indices + indices);
    const auto half = [&](int first) LATHE_INLINE_BODY {
      return _mm512_mask_permutexvar_epi8(_mm512_permutexvar_epi8(indices, quarters_[first]), odd, indices,
                                          quarters_[first + 1]);
    };
    return _mm512_mask_blend_epi8(_mm512_movepi8_mask(indices), half(0), half(2));
  }

 private:
  Array<Bytes, 4> quarters_;
};

#else

/// `pshufb` has 16 entries, and gives 0 for a negative index. So an index that counts down by 16 hits each row of its
/// half of the table up to its own; the rows hold their differences from the one before, which add up to its entry.
class ByteLookup {
 public:
  static constexpr bool quick = false;

  LATHE_INLINE explicit ByteLookup(const std::array<std::uint8_t, 256>& table) {
    Bytes before(0);
    for (int row = 0; row < 16; ++row) {
      const Bytes entries = everywhere(x86::load_register<16>(table.data() + 16 * row));
      rows_[row] = row % 8 == 0 ? entries : entries ^ before;
      before = entries;
    }
  }

  LATHE_INLINE Bytes operator()(Bytes indices) const {
    Bytes rest = indices & Bytes(0x7f);
    Bytes low(0);
    Bytes high(0);
    simd::unroll<8>([&](int row) {
      low ^= Bytes(LATHE_MM(shuffle_epi8)(rows_[row], rest));
      high ^= Bytes(LATHE_MM(shuffle_epi8)(rows_[8 + row], rest));
      rest -= Bytes(16);
    });
#if LATHE_VECTOR_BITS == 512
    return _mm512_mask_blend_epi8(_mm512_movepi8_mask(indices), low.data, high.data);
#elif defined(__SSE4_1__)
    return LATHE_MM(blendv_epi8)(low, high, indices);
#else
    return low ^ ((low ^ high) & Bytes(_mm_cmplt_epi8(indices, _mm_setzero_si128())));
#endif
  }

 private:
  LATHE_INLINE static Bytes everywhere(__m128i block) {
#if LATHE_VECTOR_BITS == 512
    return _mm512_maskz_broadcast_i32x4(0xffff, block);
#elif LATHE_VECTOR_BITS == 256
    return _mm256_broadcastsi128_si256(block);
#else
    return block;
#endif
  }

  Array<Bytes, 16> rows_;
};

#endif

}  // namespace lathe::detail::inline LATHE_ISA::simd

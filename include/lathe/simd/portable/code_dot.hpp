// Products of a quantised input's bytes, from -127 to 127, with the codes of 4- or 8-bit weights.
#pragma once

#include <cstdint>
#include <string_view>

#include "lathe/simd/vector.hpp"

namespace lathe::detail::inline LATHE_ISA::simd::portable {

/// A word is four bytes that follow one another in the sum. One of the input meets a vector of words of codes.
struct CodeDot {
  static constexpr std::string_view name = "projection int32";

  /// The rows of a tile, which keeps two vectors of integers and two of floats for each.
  static constexpr int rows = registers == 32 ? 4 : 2;

  /// How many words of the input `load` brings. With 1 that word is in every lane.
  static constexpr int span = 1;

  /// Whether codes of 8 bits are packed less 128, as signed bytes. Those of 4 bits suit either kind.
  static constexpr bool signed_codes = false;

  /// Whether it has `multiply_add_2x2` in place of `multiply_add`.
  static constexpr bool blocks_2x2 = false;

  LATHE_INLINE static Ints load(const std::int8_t* input) { return Ints::broadcast(simd::read<std::int32_t>(input)); }

  template <int bits, int word>
  LATHE_INLINE static Ints multiply_add(Ints sums, Ints input, Ints codes) {
    simd::unroll<4>([&](int k) {
      const Ints byte = simd::cast<std::int32_t>(simd::cast<std::uint32_t>(input) << (24 - 8 * k)) >> 24;
      sums += byte * ((codes >> (8 * k)) & Ints(0xff));
    });
    return sums;
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::simd::portable

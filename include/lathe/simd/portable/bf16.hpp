#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "lathe/simd/vector.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

/// A finite weight, rounded to nearest but never to infinity.
struct Bf16 {
  Bf16() = default;
  explicit Bf16(float value) {
    const auto whole = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t size = std::min(whole & 0x7fffffffU, 0x7f7f0000U);
    bits = static_cast<std::uint16_t>((whole >> 16U & 0x8000U) | (size + 0x7fffU + (size >> 16U & 1U)) >> 16U);
  }

  std::uint16_t bits;
};

namespace portable {

/// Whether the CPU has the functions of this file as instructions.
inline constexpr bool has_bf16 = false;

/// To nearest, ties to even. A denormal becomes 0, and a NaN stays one.
LATHE_INLINE Vec<std::uint16_t> round_to_bf16(Floats first, Floats second) {
  const Array<Floats, 2> both{first, second};
  return simd::generate<std::uint16_t>([&](int i) {
    const auto bits = std::bit_cast<std::uint32_t>(simd::to_array(both[i / lanes<float>])[i % lanes<float>]);
    const std::uint32_t size = bits & 0x7fffffffU;
    if (size < 0x00800000U) return (bits ^ size) >> 16U;
    return size > 0x7f800000U ? bits >> 16U | 0x40U : (bits + 0x7fffU + (bits >> 16U & 1U)) >> 16U;
  });
}

/// sums + a1 b1 + a0 b0 for the two values in each lane, rounded after each term. Denormals count as 0.
LATHE_INLINE Floats add_bf16_products(Floats sums, Floats a, Floats b) {
  const auto flushed = [](auto v) {
    const Ints bits = simd::cast<std::int32_t>(v);
    return simd::cast<float>(simd::select((bits & Ints(0x7f800000)) == Ints(0), bits & (Ints(1) << 31), bits));
  };
  for (const int shift : {0, 16}) {
    const auto value = [&](Floats v) { return flushed((simd::cast<std::int32_t>(v) << shift) & Ints(-0x10000)); };
    sums = flushed(flushed(sums) + value(a) * value(b));  // The product of two 8-bit significands is exact.
  }
  return sums;
}

}  // namespace portable
}  // namespace lathe::detail::inline LATHE_ISA::simd

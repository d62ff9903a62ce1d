#pragma once

#include "lathe/simd/vector.hpp"

namespace lathe::detail::inline LATHE_ISA::simd::portable {

/// Signed or unsigned 16-bit lanes as two vectors, in order.
template <class Lane>
LATHE_INLINE Array<Ints, 2> widen(Vec<Lane> v) {
  const auto array = simd::to_array(v);
  const auto from = [&](int first) { return simd::generate<std::int32_t>([&](int i) { return array[first + i]; }); };
  return {from(0), from(lanes<std::int32_t>)};
}

/// Lanes that add up to the sum of the bytes. Which lane takes which byte is left open.
template <Byte Element>
LATHE_INLINE Ints sum_bytes(Vec<Element> v) {
  const auto array = simd::to_array(v);
  return simd::generate<std::int32_t>(
      [&](int i) { return array[4 * i] + array[4 * i + 1] + array[4 * i + 2] + array[4 * i + 3]; });
}

/// (a * b + 2^14) >> 15, for b >= 0.
LATHE_INLINE Shorts scale_shorts(Shorts a, Shorts b) {
  const auto left = simd::to_array(a);
  const auto right = simd::to_array(b);
  return simd::generate<std::int16_t>([&](int i) { return (left[i] * right[i] + (1 << 14)) >> 15; });
}

/// The lanes as bytes, in each half of the result. They must fit.
template <Byte Element>
LATHE_INLINE Vec<Element> narrow_shorts(Shorts v) {
  const auto array = simd::to_array(v);
  return simd::generate<Element>([&](int i) { return array[i % lanes<std::int16_t>]; });
}

}  // namespace lathe::detail::inline LATHE_ISA::simd::portable

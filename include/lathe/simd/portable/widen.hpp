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

}  // namespace lathe::detail::inline LATHE_ISA::simd::portable

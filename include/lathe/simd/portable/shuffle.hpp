// Moves between lanes, always across the whole vector.
#pragma once

#include "lathe/simd/vector.hpp"

namespace lathe::detail::inline LATHE_ISA::simd::portable {

/// The even lanes of `a` then `b`, and their odd lanes. Lanes have 1, 2 or 4 bytes.
template <class Lane>
LATHE_INLINE Array<Vec<Lane>, 2> unzip(Vec<Lane> a, Vec<Lane> b) {
  const Array<Array<Lane, lanes<Lane>>, 2> both{simd::to_array(a), simd::to_array(b)};
  const auto from = [&](int first) {
    return simd::generate<Lane>([&](int i) { return both[2 * i / lanes<Lane>][2 * i % lanes<Lane> + first]; });
  };
  return {from(0), from(1)};
}

/// a0 b0 a1 b1 ... over two vectors: the inverse of `unzip`.
template <class Lane>
LATHE_INLINE Array<Vec<Lane>, 2> zip(Vec<Lane> a, Vec<Lane> b) {
  const Array<Array<Lane, lanes<Lane>>, 2> both{simd::to_array(a), simd::to_array(b)};
  const auto from = [&](int first) { return simd::generate<Lane>([&](int i) { return both[i % 2][first + i / 2]; }); };
  return {from(0), from(lanes<Lane> / 2)};
}

/// The lanes of `a` then `b`, shifted right by 1 to 8 bits, as bytes. They must fit.
template <int shift, Byte Element>
LATHE_INLINE Vec<Element> pack_shifted(Shorts a, Shorts b) {
  return portable::unzip(simd::cast<Element>(a >> shift), simd::cast<Element>(b >> shift))[0];
}

/// Transposes a square of 32-bit lanes.
LATHE_INLINE void transpose(Array<Floats, lanes<float>>& rows) {
  const Array<Floats, lanes<float>> old = rows;
  for (int row = 0; row < lanes<float>; ++row) {
    rows[row] = simd::generate<float>([&](int column) { return simd::to_array(old[column])[row]; });
  }
}

}  // namespace lathe::detail::inline LATHE_ISA::simd::portable

#pragma once

#include <algorithm>
#include <limits>

#include "lathe/simd/portable/blocks.hpp"

namespace lathe::detail::inline LATHE_ISA::simd::portable {

/// Signed or unsigned 16-bit lanes as two vectors, in order.
template <class Lane>
LATHE_INLINE Array<Ints, 2> widen(Vec<Lane> v) {
  const auto array = simd::to_array(v);
  const auto from = [&](int first) { return simd::generate<std::int32_t>([&](int i) { return array[first + i]; }); };
  return {from(0), from(lanes<std::int32_t>)};
}

/// Signed bytes times 256 as two vectors, in order.
LATHE_INLINE Array<Shorts, 2> raise_bytes(Vec<std::int8_t> v) {
  const auto both = simd::zip(Bytes(0), simd::cast<std::uint8_t>(v));
  return {simd::cast<std::int16_t>(both[0]), simd::cast<std::int16_t>(both[1])};
}

/// Lanes that add up to the sum of the bytes. Which lane takes which byte is left open.
template <Byte Element>
LATHE_INLINE Ints sum_bytes(Vec<Element> v) {
  const auto array = simd::to_array(v);
  return simd::generate<std::int32_t>(
      [&](int i) { return array[4 * i] + array[4 * i + 1] + array[4 * i + 2] + array[4 * i + 3]; });
}

/// Adds the squares of all lanes of `v` to those of `sums`, two to each. Which two is left open.
LATHE_INLINE Ints add_squares(Ints sums, Shorts v) {
  const auto array = simd::to_array(v);
  return sums + simd::generate<std::int32_t>(
                    [&](int i) { return array[2 * i] * array[2 * i] + array[2 * i + 1] * array[2 * i + 1]; });
}

/// (a * b + 2^14) >> 15, for b > -2^15.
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

template <class Lane>
LATHE_INLINE Vec<Lane> saturating_add(Vec<Lane> a, Vec<Lane> b) {
  return xsimd::sadd(a, b);
}

/// The lanes of both as bytes, which saturate.
template <Byte Element>
LATHE_INLINE Vec<Element> saturate_shorts(Shorts a, Shorts b) {
  using Limits = std::numeric_limits<Element>;
  const Array<Array<std::int16_t, lanes<std::int16_t>>, 2> both{simd::to_array(a), simd::to_array(b)};
  return simd::generate<Element>([&](int i) {
    return std::clamp<int>(both[i / lanes<std::int16_t>][i % lanes<std::int16_t>], Limits::min(), Limits::max());
  });
}

/// The products of 16-bit lanes, in the order of `zip_blocks`.
LATHE_INLINE Array<Ints, 2> multiply_blocks(Shorts a, Shorts b) {
  const auto left = simd::to_array(a);
  const auto right = simd::to_array(b);
  const auto from = [&](int first) {
    return simd::generate<std::int32_t>([&](int i) {
      const int lane = i / 4 * 8 + first + i % 4;
      return left[lane] * right[lane];
    });
  };
  return {from(0), from(4)};
}

/// `narrow`, of bytes that were widened by two rounds of `zip_blocks`. On x86 neither way then crosses a block.
LATHE_INLINE Bytes narrow_blocks(const Array<Ints, 4>& v, Shorts offset) {
  const auto offsets = simd::to_array(offset);
  return simd::generate<std::uint8_t>([&](int i) {
    const std::int64_t value = simd::to_array(v[i % block_bytes / 4])[i / block_bytes * 4 + i % 4];
    return std::clamp<std::int64_t>(value + offsets[0], 0, 255);
  });
}

}  // namespace lathe::detail::inline LATHE_ISA::simd::portable

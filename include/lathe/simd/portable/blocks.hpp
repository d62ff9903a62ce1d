#pragma once

#include <cstddef>

#include "lathe/simd/shuffle.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

inline constexpr int block_bytes = 16;

/// How many elements of this size a block holds.
template <class Element>
inline constexpr int block_lanes = block_bytes / static_cast<int>(sizeof(Element));

namespace portable {

/// Block i comes from `source + i * stride`.
template <class Lane>
LATHE_INLINE Vec<Lane> load_blocks(const Lane* source, std::int64_t stride) {
  if constexpr (vector_bytes == block_bytes) return simd::load_bits<Lane>(source);
  Array<Array<Lane, block_lanes<Lane>>, vector_bytes / block_bytes> blocks;
  for (int i = 0; i < vector_bytes / block_bytes; ++i) std::memcpy(&blocks[i], source + i * stride, block_bytes);
  return simd::load_bits<Lane>(&blocks);
}

/// `zip`, on each block as if it were a vector.
template <class Lane>
LATHE_INLINE Array<Vec<Lane>, 2> zip_blocks(Vec<Lane> a, Vec<Lane> b) {
  if constexpr (vector_bytes == block_bytes) return simd::zip(a, b);
  constexpr int size = block_lanes<Lane>;
  const Array<Array<Lane, lanes<Lane>>, 2> both{simd::to_array(a), simd::to_array(b)};
  const auto from = [&](int first) {
    return simd::generate<Lane>([&](int i) { return both[i % 2][i / size * size + first + i % size / 2]; });
  };
  return {from(0), from(size / 2)};
}

/// Combines each even lane with the next one: those of `a`, then those of `b`.
template <class Lane, class Combine>
LATHE_INLINE Vec<Lane> pairwise(Vec<Lane> a, Vec<Lane> b, const Combine& combine) {
  const auto halves = simd::unzip(a, b);
  return combine(halves[0], halves[1]);
}

/// All lanes of `a` but the first, and then the first of `b`.
template <class Lane>
LATHE_INLINE Vec<Lane> slide(Vec<Lane> a, Vec<Lane> b) {
  const Array<Array<Lane, lanes<Lane>>, 2> both{simd::to_array(a), simd::to_array(b)};
  return simd::generate<Lane>([&](int i) { return both[(i + 1) / lanes<Lane>][(i + 1) % lanes<Lane>]; });
}

/// The last lane of `a`, and then all lanes of `b` but the last.
template <class Lane>
LATHE_INLINE Vec<Lane> slide_back(Vec<Lane> a, Vec<Lane> b) {
  const Array<Array<Lane, lanes<Lane>>, 2> both{simd::to_array(a), simd::to_array(b)};
  return simd::generate<Lane>([&](int i) { return i == 0 ? both[0][lanes<Lane> - 1] : both[1][i - 1]; });
}

}  // namespace portable
}  // namespace lathe::detail::inline LATHE_ISA::simd

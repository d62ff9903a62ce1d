// Copies of many runs of bytes that have one length.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "lathe/simd/prefetch.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Calls `body(i)` at each step from 0 that is before `last`, and then at `last`.
template <int step, class Body>
LATHE_INLINE void for_each_overlapping(std::int64_t last, const Body& body) {
  std::int64_t i = 0;
  for (; i < last - step; i += 2 * step) {
    body(i);
    body(i + step);
  }
  if (i < last) body(i);
  body(last);
}

/// Calls `body(moves)`, where `moves(move)` covers `bytes` bytes with calls of `move(offset, Constant<size>)`. The
/// sizes are powers of two up to a vector, and the last move may overlap the one before. So the choice between the
/// methods is made once, outside the body's loop.
template <int size = simd::vector_bytes, class Body>
LATHE_INLINE void with_moves(std::int64_t bytes, const Body& body) {
  constexpr simd::Constant<size> part;
  if constexpr (size > 1) {
    if (bytes < size) return with_moves<size / 2>(bytes, body);
  }
  const std::int64_t last = bytes - size;
  if (last == 0) {
    body([&](const auto& move) LATHE_INLINE_BODY { move(0, part); });
  } else if (size < simd::vector_bytes || last <= size) {
    body([&](const auto& move) LATHE_INLINE_BODY {
      move(0, part);
      move(last, part);
    });
  } else {
    body([&](const auto& move) LATHE_INLINE_BODY {
      for_each_overlapping<size>(last, [&](std::int64_t i) LATHE_INLINE_BODY { move(i, part); });
    });
  }
}

/// Calls `body(copy)`, where `copy(y, x)` copies `bytes` bytes, at least one. The output is asked for `ahead`
/// bytes in advance, and the input `input_ahead`.
template <class Body>
LATHE_INLINE void with_copier(std::int64_t bytes, std::int64_t ahead, const Body& body,
                              std::int64_t input_ahead = simd::stream_lead) {
  if (bytes > 1024)
    return body([&](std::uint8_t* y, const std::uint8_t* x) { std::memcpy(y, x, static_cast<std::size_t>(bytes)); });
  with_moves(bytes, [&](const auto& moves) LATHE_INLINE_BODY {
    body([&](std::uint8_t* y, const std::uint8_t* x) LATHE_INLINE_BODY {
      moves([&]<int size>(std::int64_t i, simd::Constant<size>) {
        if constexpr (size == simd::vector_bytes) {
          simd::expect_loads(x + i, input_ahead);
          simd::expect_stores(y + i, ahead);
          simd::store_bits(y + i, simd::load_bits<std::uint8_t>(x + i));  // gcc may cut a `memcpy` into halves.
        } else {
          std::memcpy(y + i, x + i, size);
        }
      });
    });
  });
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu

#pragma once

#include <cstdint>

#include "lathe/simd/portable/blocks.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

/// Where each block of a vector finds its window of `block_bytes` bytes.
using Windows = Array<std::int32_t, vector_bytes / block_bytes>;

/// The index that picks a zero.
inline constexpr std::uint8_t no_byte = 0x80;

namespace portable {

/// Whether `look_up` is about as fast as a load.
inline constexpr bool quick_look_up = false;

/// Each index names a byte of its block's window, or is `no_byte`. All of each window is read.
LATHE_INLINE Bytes look_up(const std::uint8_t* source, const Windows& windows, Bytes indices) {
  const auto index = simd::to_array(indices);
  return simd::generate<std::uint8_t>(
      [&](int i) { return index[i] == no_byte ? 0 : source[windows[i / block_bytes] + index[i]]; });
}

}  // namespace portable
}  // namespace lathe::detail::inline LATHE_ISA::simd

#pragma once

#include <cstdint>

#include "lathe/simd/lookup.hpp"

namespace lathe::detail::inline LATHE_ISA::simd::portable {

/// A vector has sections of `width` unsigned lanes, and each picks from its own window of as many elements.
template <class Raw>
struct WindowShuffle {
  static constexpr int width = block_lanes<Raw>;

  /// Where the windows start, in bytes.
  using Starts = Windows;

  /// What picks an element of the window, or else a zero.
  static constexpr Raw index(std::uint32_t element) {
    constexpr std::uint32_t each_byte = 0x01010101;
    return static_cast<Raw>(element < width ? element * sizeof(Raw) * each_byte + 0x03020100 : no_byte * each_byte);
  }

  /// All of each window is read.
  LATHE_INLINE static Vec<Raw> pick(const void* source, const Starts& starts, Vec<Raw> indices) {
    return simd::cast<Raw>(
        simd::look_up(static_cast<const std::uint8_t*>(source), starts, simd::cast<std::uint8_t>(indices)));
  }
};

}  // namespace lathe::detail::inline LATHE_ISA::simd::portable

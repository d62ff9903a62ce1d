// Indices for `simd::look_up`, from the places of whole elements.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>

#include "lathe/simd/lookup.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// What is left when windows have covered all the sources.
inline constexpr std::int32_t no_source = std::numeric_limits<std::int32_t>::max();

/// The lowest of a block's sources that is not below `least`.
template <class Raw>
std::int32_t lowest_source(const std::int32_t* sources, std::int32_t least) {
  std::int32_t lowest = no_source;
  for (int i = 0; i < simd::block_lanes<Raw>; ++i)
    lowest = std::min(lowest, sources[i] < least ? no_source : sources[i]);
  return lowest;
}

/// Writes one block of indices. They pick the sources that lie in the window from the element `start` on, and zeros for
/// the others.
template <class Raw>
void pick_sources(std::uint8_t* indices, const std::int32_t* sources, std::int32_t start) {
  constexpr std::uint32_t each_byte = 0x01010101;
  simd::Array<Raw, simd::block_lanes<Raw>> picks;
  for (int i = 0; i < simd::block_lanes<Raw>; ++i) {
    const auto lane = static_cast<std::uint32_t>(sources[i] - start);
    picks[i] = static_cast<Raw>(lane < simd::block_lanes<Raw> ? lane * sizeof(Raw) * each_byte + 0x03020100
                                                              : simd::no_byte * each_byte);
  }
  std::memcpy(indices, &picks, simd::block_bytes);
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu

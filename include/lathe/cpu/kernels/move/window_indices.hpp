// Indices for a `WindowShuffle`, from the places of whole elements.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>

#include "lathe/simd/window_shuffle.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// What is left when windows have covered all the sources.
inline constexpr std::int32_t no_source = std::numeric_limits<std::int32_t>::max();

/// The lowest of a section's sources that is not below `least`.
template <class WindowShuffle>
std::int32_t lowest_source(const std::int32_t* sources, std::int32_t least) {
  std::int32_t lowest = no_source;
  for (int i = 0; i < WindowShuffle::width; ++i) lowest = std::min(lowest, sources[i] < least ? no_source : sources[i]);
  return lowest;
}

/// Writes one section of indices. They pick the sources that lie in the window from the element `start` on, and zeros
/// for the others.
template <class WindowShuffle>
void pick_sources(void* indices, const std::int32_t* sources, std::int32_t start) {
  simd::Array<decltype(WindowShuffle::index(0)), WindowShuffle::width> picks;
  for (int i = 0; i < WindowShuffle::width; ++i)
    picks[i] = WindowShuffle::index(static_cast<std::uint32_t>(sources[i] - start));
  std::memcpy(indices, &picks, sizeof picks);
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu

// The lanes are unsigned, and the memory may have been written as any type. The count of elements in each run is
// `Whole`, or a number from a block's lanes to a vector's.
#pragma once

#include <cstring>

#include "lathe/simd/blocks.hpp"
#include "lathe/simd/memory.hpp"

namespace lathe::detail::inline LATHE_ISA::simd::portable {

template <class Lane, class Count>
LATHE_INLINE int count_of([[maybe_unused]] Count count) {
  if constexpr (std::is_same_v<Count, Whole>) {
    return lanes<Lane>;
  } else {
    return count;
  }
}

/// y[ways i + k] = x[k][i]: Arm's `st2`, `st3` and `st4`.
template <class Lane, int ways, class Count>
LATHE_INLINE void interleave(Lane* y, const Array<const Lane*, ways>& x, Count count) {
  for (int i = 0; i < count_of<Lane>(count); ++i)
    simd::unroll<ways>([&](int k) { std::memcpy(y + ways * i + k, x[k] + i, sizeof(Lane)); });
}

/// y[k][i] = x[ways i + k]: Arm's `ld2`, `ld3` and `ld4`.
template <class Lane, int ways, class Count>
LATHE_INLINE void deinterleave(const Array<Lane*, ways>& y, const Lane* x, Count count) {
  for (int i = 0; i < count_of<Lane>(count); ++i)
    simd::unroll<ways>([&](int k) { std::memcpy(y[k] + i, x + ways * i + k, sizeof(Lane)); });
}

}  // namespace lathe::detail::inline LATHE_ISA::simd::portable

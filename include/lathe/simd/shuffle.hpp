// Moves between lanes. portable/shuffle.hpp says what the basic ones do.
#pragma once

#include "lathe/simd/portable/shuffle.hpp"

#if defined(LATHE_SIMD_X86)
#include "lathe/simd/x86/shuffle.hpp"
#elif defined(LATHE_SIMD_NEON)
#include "lathe/simd/neon/shuffle.hpp"
#endif

namespace lathe::detail::inline LATHE_ISA::simd {

/// All lanes combined as a tree by an operation on vectors.
template <int remaining = 0, class Lane, class Combine>
LATHE_INLINE Lane fold_lanes(Vec<Lane> v, const Combine& combine) {
  constexpr int count = remaining == 0 ? lanes<Lane> : remaining;
  if constexpr (count == 1) {
    return simd::to_array(v)[0];
  } else {
    const auto halves = simd::unzip(v, v);
    return simd::fold_lanes<count / 2>(Vec<Lane>(combine(halves[0], halves[1])), combine);
  }
}

}  // namespace lathe::detail::inline LATHE_ISA::simd

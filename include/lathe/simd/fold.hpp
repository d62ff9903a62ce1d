// Many vectors, each folded into one lane.
#pragma once

#include "lathe/simd/shuffle.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

/// Lane i of the result combines all the lanes of `vector(i)`.
template <int first = 0, int count = lanes<float>, class Vector, class Combine>
LATHE_INLINE auto fold_each(const Vector& vector, const Combine& combine) {
  if constexpr (count == 1) {
    return vector(first);
  } else {
    const auto low = simd::fold_each<first, count / 2>(vector, combine);
    const auto apart = simd::unzip(low, simd::fold_each<first + count / 2, count / 2>(vector, combine));
    return combine(apart[0], apart[1]);
  }
}

}  // namespace lathe::detail::inline LATHE_ISA::simd

#pragma once

#include <cstdint>

#include "lathe/core/compact.hpp"
#include "lathe/simd/isa.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// The most floats that are added one by one. Even after a bias as large as the whole sum they lose under 1e-5 of it.
inline constexpr std::int64_t most_float_terms = 160;

/// Keeps a long sum of floats from drifting: moves a block's sums into the totals, which the `last` one takes back.
[[gnu::noinline]] inline void carry_block(double* totals, float* sums, std::int64_t count, bool last) {
  for (std::int64_t i = 0; i < count; ++i) {
    keep_rolled();
    totals[i] += static_cast<double>(sums[i]);
    sums[i] = last ? static_cast<float>(totals[i]) : 0;
  }
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu

// The speed limit of the multiply-adds that GEMM uses, for a benchmark's roofline.
#pragma once

#include <cstdint>

#include "lathe/core/quantization.hpp"
#include "lathe/simd/dot.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

/// Runs a GEMM tile's arithmetic without its loads, and returns how many multiply-adds that was.
template <ComputeType T>
LATHE_KERNEL std::int64_t multiply_add_peak(std::int64_t iterations) {
  using Dot = DotFor<T>;
  using Sums = Vec<typename Dot::Sum>;
  constexpr int count = registers * 3 / 4;
  // Keeps the compiler from reusing one product for all the sums.
  const auto renew = [](Sums& v) {
#if defined(__SSE2__)
    asm volatile("" : "+v"(v.data));
#elif defined(__ARM_NEON)
    asm volatile("" : "+w"(v.data));
#else
    asm volatile("" : "+m"(v.data));
#endif
  };

  Sums factor(opaque(typename Dot::Sum{0}));
  Array<Sums, count> sums;
  simd::unroll<count>([&](int i) { sums[i] = factor; });
  for (std::int64_t i = 0; i < iterations; ++i) {
    simd::unroll<count>([&](int k) {
      renew(factor);
      sums[k] = Dot::template multiply_add<0, Side::right>(sums[k], factor, factor);
    });
  }
  simd::unroll<count>([&](int i) { renew(sums[i]); });
  return iterations * count * lanes<float> * Dot::depth;
}

}  // namespace lathe::detail::inline LATHE_ISA::simd

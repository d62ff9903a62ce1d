// The speed limit of the multiply-adds that GEMM uses, for a benchmark's roofline.
#pragma once

#include <cstdint>

#include "lathe/core/quantization.hpp"
#include "lathe/simd/matrix_unit.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

/// Runs a GEMM tile's arithmetic without its loads, and returns how many multiply-adds that was.
template <ComputeType T>
LATHE_KERNEL std::int64_t multiply_add_peak(std::int64_t iterations) {
  using Dot = DotFor<T>;
  using Sums = Vec<typename Dot::Sum>;
  constexpr int count = registers * 3 / 4;
  // Keeps the compiler from reusing one product for all the sums. By value, or gcc would keep them in memory.
  const auto renew = [](typename Sums::register_type v) {
#if defined(__SSE2__)
    asm volatile("" : "+v"(v));
#elif defined(__ARM_NEON)
    asm volatile("" : "+w"(v));
#else
    asm volatile("" : "+m"(v));
#endif
    return Sums(v);
  };

  Sums factor(opaque(typename Dot::Sum{0}));
  Array<Sums, count> sums;
#pragma GCC unroll 32
  for (int k = 0; k < count; ++k) sums[k] = factor;
  for (std::int64_t i = 0; i < iterations; ++i) {
#pragma GCC unroll 32
    for (int k = 0; k < count; ++k) {
      factor = renew(factor);
      sums[k] = Dot::template multiply_add<0, Side::right>(sums[k], factor, factor);
    }
  }
#pragma GCC unroll 32
  for (int k = 0; k < count; ++k) renew(sums[k]);
  return iterations * count * lanes<float> * Dot::values_per_word;
}

/// The same for a matrix unit that this process may use.
template <ComputeType T, class Unit = simd::MatrixUnit>
std::int64_t matrix_unit_peak(std::int64_t iterations) {
  Unit unit;
  unit.shape(2 * Unit::side, Unit::side);
  for (std::int64_t i = 0; i < iterations; ++i)
    simd::unroll<4>([&]<int k>(Constant<k>) { unit.template multiply_add<k / 2, k % 2, Side::right>(); });
  return iterations * 4 * Unit::side * Unit::side * Unit::side * DotFor<T>::values_per_word;
}

}  // namespace lathe::detail::inline LATHE_ISA::simd

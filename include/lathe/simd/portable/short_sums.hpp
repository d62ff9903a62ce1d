#pragma once

#include <cstdint>

#include "lathe/simd/vector.hpp"

namespace lathe::detail::inline LATHE_ISA::simd::portable {

/// A 32-bit sum for each lane of `Shorts`. None may overflow.
class ShortSums {
 public:
  ShortSums() = default;

  LATHE_INLINE explicit ShortSums(std::int32_t start) {
    for (int i = 0; i < lanes<std::int16_t>; ++i) sums_[i] = start;
  }

  LATHE_INLINE void add(Shorts a, const std::int16_t* weight) {
    const auto values = simd::to_array(a);
    for (int i = 0; i < lanes<std::int16_t>; ++i) sums_[i] += values[i] * *weight;
  }

  /// With two weights. On x86 it takes no longer than with one.
  LATHE_INLINE void add(Shorts a, Shorts b, const std::int16_t* weights) {
    add(a, weights);
    add(b, weights + 1);
  }

  /// The sums shifted right by 1 to 16 bits. They must then fit.
  template <int shift>
  LATHE_INLINE Shorts shifted() const {
    return simd::generate<std::int16_t>([&](int i) { return sums_[i] >> shift; });
  }

 private:
  Array<std::int32_t, lanes<std::int16_t>> sums_;
};

}  // namespace lathe::detail::inline LATHE_ISA::simd::portable

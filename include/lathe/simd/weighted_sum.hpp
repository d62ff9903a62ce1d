// A sum of two bytes with weights that are too wide for a product of 16-bit lanes.
#pragma once

#include <cstdint>

#include "lathe/simd/blocks.hpp"
#include "lathe/simd/dot.hpp"

namespace lathe::detail::inline LATHE_ISA::simd {

/// Bytes as 32-bit lanes, in the order of two rounds of `zip_blocks`.
LATHE_INLINE Array<Ints, 4> widen_blocks(Bytes v) {
  const auto halves = simd::zip_blocks(v, Bytes(0));
  Array<Ints, 4> quarters;
  simd::unroll<4>([&](int k) {
    const auto both = simd::zip_blocks(simd::cast<std::int16_t>(halves[k / 2]), Shorts(std::int16_t{0}));
    quarters[k] = simd::cast<std::int32_t>(both[k % 2]);
  });
  return quarters;
}

/// offset + first a + second b, in that order. The weights are under 2^22 in size, and the sum wraps.
class WeightedSum {
 public:
#ifdef LATHE_SIMD_X86
  // `pmaddwd` takes both bytes at once: as they are for the weights' low 7 bits, and shifted for the rest.
  LATHE_INLINE WeightedSum(std::int32_t first, std::int32_t second, std::int32_t offset)
      : low_((first & 127) | (second & 127) << 16),
        high_((first >> 7 & 0xffff) | (second >> 7) << 16),
        offset_(offset) {}

  LATHE_INLINE Array<Ints, 4> operator()(Bytes a, Bytes b) const {
    const auto halves = simd::zip_blocks(a, b);
    Array<Ints, 4> sums;
    simd::unroll<4>([&](int k) {
      const Ints pairs = simd::cast<std::int32_t>(simd::zip_blocks(halves[k / 2], Bytes(0))[k % 2]);
      sums[k] = x86::add_pair_products(x86::add_pair_products(offset_, pairs, low_), pairs << 7, high_);
    });
    return sums;
  }

 private:
  Ints low_, high_, offset_;
#else
  LATHE_INLINE WeightedSum(std::int32_t first, std::int32_t second, std::int32_t offset)
      : first_(first), second_(second), offset_(offset) {}

  LATHE_INLINE Array<Ints, 4> operator()(Bytes a, Bytes b) const {
    Array<Ints, 4> sums;
    simd::unroll<4>(
        [&](int k) { sums[k] = offset_ + simd::widen_blocks(a)[k] * first_ + simd::widen_blocks(b)[k] * second_; });
    return sums;
  }

 private:
  Ints first_, second_, offset_;
#endif
};

}  // namespace lathe::detail::inline LATHE_ISA::simd

#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

#include "lathe/cpu/kernels/rows.hpp"
#include "lathe/simd/blocks.hpp"
#include "lathe/simd/dot.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// With byte operands the weights keep a zero point z, so each pixel's sum needs -z * (the sum of its patch).
/// `terms` has room for a whole number of vectors.
template <class Dot, simd::Side weights>
LATHE_KERNEL void sum_patches(Strided<const std::int32_t> panel, std::int64_t pixels, std::int64_t depth,
                              std::int32_t factor, std::int32_t* terms) {
  constexpr int lanes = simd::lanes<std::int32_t>;
  const simd::Ints ones(0x01010101);
  const auto add = [](simd::Ints sums, simd::Ints activations, simd::Ints mask) {
    return Dot::template multiply_add<0, simd::Side::left>(sums, mask, activations);
  };
  if constexpr (weights == simd::Side::right) {
    const std::int64_t whole = depth / simd::vector_bytes * lanes;
    const simd::Ints tail =
        simd::cast<std::int32_t>(simd::first_lanes<std::uint8_t>(static_cast<int>(depth % simd::vector_bytes)));
    const auto pairwise = [](simd::Ints a, simd::Ints b) { return simd::pairwise(a, b, std::plus<>{}); };
    // Four pixels share the shuffles that add up their lanes.
    for (std::int64_t pixel = 0; pixel < pixels; pixel += 4) {
      simd::Array<const std::int32_t*, 4> rows;
      simd::Array<simd::Ints, 4> sums;
      simd::unroll<4>([&](int i) {
        rows[i] = panel[std::min(pixel + i, pixels - 1)];
        sums[i] = add(simd::Ints(0), simd::load<std::int32_t>(rows[i] + whole) & tail, ones);
      });
      for (std::int64_t k = 0; k < whole; k += lanes)
        simd::unroll<4>([&](int i) { sums[i] = add(sums[i], simd::load<std::int32_t>(rows[i] + k), ones); });
      simd::Ints totals = pairwise(pairwise(sums[0], sums[1]), pairwise(sums[2], sums[3]));
      for (int width = lanes; width > 4; width /= 2) totals = pairwise(totals, totals);
      simd::store_first<16>(terms + pixel, simd::cast<std::uint8_t>(totals * simd::Ints(factor)));
    }
  } else {
    const simd::Ints tail(0x01010101 >> (8 * (-depth & 3)));
    const std::int64_t last = (depth - 1) / 4;
    for (std::int64_t pixel = 0; pixel < pixels; pixel += lanes) {
      simd::Ints sums = add(simd::Ints(0), simd::load<std::int32_t>(panel[last] + pixel), tail);
      for (std::int64_t k = 0; k < last; ++k) sums = add(sums, simd::load<std::int32_t>(panel[k] + pixel), ones);
      simd::store(terms + pixel, sums * simd::Ints(factor));
    }
  }
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu

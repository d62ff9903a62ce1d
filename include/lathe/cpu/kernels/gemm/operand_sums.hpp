#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

#include "lathe/cpu/kernels/gemm/product.hpp"
#include "lathe/simd/blocks.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// terms = factor * (start + the sum of each row of a left operand of bytes, or of each column of a right one). `terms`
/// has room for a whole number of vectors.
template <class Dot, Side side, bool of_weights>
LATHE_KERNEL void sum_operand(Strided<const std::int32_t> operand, std::int64_t count, std::int64_t depth,
                              std::int32_t start, std::int32_t factor, std::int32_t* terms) {
  constexpr int lanes = simd::lanes<std::int32_t>;
  const simd::Ints ones(0x01010101);
  const auto add = [](simd::Ints sums, simd::Ints values, simd::Ints mask) {
    return Dot::template multiply_add<0, of_weights ? Side::right : Side::left>(sums, mask, values);
  };
  if constexpr (side == Side::left) {
    const std::int64_t whole = depth / simd::vector_bytes * lanes;
    const simd::Ints tail =
        simd::cast<std::int32_t>(simd::first_lanes<std::uint8_t>(static_cast<int>(depth % simd::vector_bytes)));
    const auto pairwise = [](simd::Ints a, simd::Ints b) { return simd::pairwise(a, b, std::plus<>{}); };
    // Four rows share the shuffles that add up their lanes.
    for (std::int64_t row = 0; row < count; row += 4) {
      simd::Array<const std::int32_t*, 4> rows;
      simd::Array<simd::Ints, 4> sums;
      simd::unroll<4>([&](int i) {
        rows[i] = operand[std::min(row + i, count - 1)];
        sums[i] = add(simd::Ints(0), simd::load<std::int32_t>(rows[i] + whole) & tail, ones);
      });
      for (std::int64_t k = 0; k < whole; k += lanes)
        simd::unroll<4>([&](int i) { sums[i] = add(sums[i], simd::load<std::int32_t>(rows[i] + k), ones); });
      simd::Ints totals = pairwise(pairwise(sums[0], sums[1]), pairwise(sums[2], sums[3]));
      for (int width = lanes; width > 4; width /= 2) totals = pairwise(totals, totals);
      simd::store_first<16>(terms + row, simd::cast<std::uint8_t>((totals + simd::Ints(start)) * simd::Ints(factor)));
    }
  } else {
    const simd::Ints tail(0x01010101 >> (8 * (-depth & 3)));
    const std::int64_t last = (depth - 1) / 4;
    const auto take = [&]<int vectors>(simd::Constant<vectors>, std::int64_t first) LATHE_INLINE_BODY {
      simd::Array<simd::Ints, vectors> sums;
      const auto load = [&](std::int64_t k, int v) { return simd::load<std::int32_t>(operand[k] + first + v * lanes); };
      simd::unroll<vectors>([&](int v) { sums[v] = add(simd::Ints(start), load(last, v), tail); });
      for (std::int64_t k = 0; k < last; ++k)
        simd::unroll<vectors>([&](int v) { sums[v] = add(sums[v], load(k, v), ones); });
      simd::unroll<vectors>([&](int v) { simd::store(terms + first + v * lanes, sums[v] * simd::Ints(factor)); });
    };
    std::int64_t column = 0;
    for (; column + 3 * lanes < count; column += 4 * lanes) take(simd::Constant<4>{}, column);
    for (; column < count; column += lanes) take(simd::Constant<1>{}, column);
  }
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu

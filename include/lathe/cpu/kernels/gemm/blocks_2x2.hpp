// Operands for a dot with `blocks_2x2`, which wants two words of each of two rows, or of two columns, in a vector.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

#include "lathe/cpu/kernels/base/encoding.hpp"
#include "lathe/cpu/kernels/gemm/product.hpp"
#include "lathe/simd/blocks.hpp"
#include "lathe/simd/register_barrier.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// How many of its words the dot multiplies in 2x2 blocks.
constexpr std::int64_t words_in_2x2(std::int64_t words) { return words & ~3; }

/// In place. On the left, an odd `count` needs the row after it to exist.
template <class Dot, Side side, class Word>
LATHE_KERNEL void arrange_2x2(Strided<Word> operand, std::int64_t words, std::int64_t count) {
  constexpr bool left = side == Side::left;
  constexpr int lanes = simd::lanes<Word>;
  const std::int64_t length = left ? words_in_2x2(words) : round_up(count, lanes);
  const auto pair_up = [&]<int vectors>(simd::Constant<vectors>, Word* first, Word* second) {
    simd::Array<simd::Array<simd::Vec<Word>, 2>, vectors> v;
    simd::unroll<vectors>([&](int i) {
      v[i] = {simd::load<Word>(first + i * lanes), simd::load<Word>(second + i * lanes)};
      if constexpr (left) Dot::trade_halves(v[i][0], v[i][1]);
      if constexpr (!left) v[i] = simd::zip(v[i][0], v[i][1]);
    });
    simd::unroll<vectors>([&](int i) { simd::store(first + i * lanes, v[i][0]); });
    simd::unroll<vectors>([&](int i) { simd::store(second + i * lanes, v[i][1]); });
  };
  for (std::int64_t row = 0; row < (left ? count : words_in_2x2(words)); row += 2) {
    std::int64_t i = 0;
    for (; i + 4 * lanes <= length; i += 4 * lanes)
      pair_up(simd::Constant<4>{}, simd::register_barrier_arm(operand[row] + i),
              simd::register_barrier_arm(operand[row + 1] + i));
    for (; i < length; i += lanes) pair_up(simd::Constant<1>{}, operand[row] + i, operand[row + 1] + i);
  }
}

/// Copies rows of bytes into a left operand, whose `depth` is a multiple of half a vector. Unless they are `plain`, it
/// encodes them, and leaves `factor` times each one's sum in `terms`. Both results have room for four rows at a time.
template <class Dot, class T, bool plain>
LATHE_KERNEL void pack_rows_2x2(Strided<const typename T::storage> rows, std::int64_t count, std::int64_t depth,
                                Strided<std::int32_t> packed, std::int32_t factor, std::int32_t* terms) {
  using Lane = typename Dot::Activation;
  constexpr int step = simd::vector_bytes;
  const auto encode = Encoding<T, Lane>{}.function();
  for (std::int64_t row = 0; row < count; row += 4) {
    simd::Array<const typename T::storage*, 4> from;
    simd::unroll<4>([&](int i) { from[i] = rows[std::min(row + i, count - 1)]; });
    simd::Array<simd::Ints, 2> sums{simd::Ints(0), simd::Ints(0)};
    const auto take = [&](std::int64_t k, auto bytes) LATHE_INLINE_BODY {
      simd::Array<simd::Ints, 4> v;
      simd::unroll<4>([&](int i) {
        const auto some = simd::cast<Lane>(simd::load_first<bytes>(from[i] + k));
        v[i] = simd::cast<std::int32_t>(plain ? some : encode(some));
      });
      simd::unroll<2>([&](int pair) {
        Dot::trade_halves(v[2 * pair], v[2 * pair + 1]);
        simd::unroll<bytes * 2 / step>([&](int half) {
          simd::store_bits(reinterpret_cast<Lane*>(packed[row + 2 * pair + half]) + k, v[2 * pair + half]);
          if constexpr (!plain) sums[pair] = Dot::add_products(sums[pair], v[2 * pair + half], simd::Ints(0x01010101));
        });
      });
    };
    std::int64_t k = 0;
    for (; k + step <= depth; k += step) take(k, simd::Constant<step>{});
    if (k < depth) take(k, simd::Constant<step / 2>{});
    if constexpr (!plain) simd::store(terms + row, simd::pairwise(sums[0], sums[1], std::plus<>{}) * factor);
  }
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu

// 8-bit layers on a dot product of bytes.
//
// A byte has no room to lose its zero point, so the input keeps one, u, and the weights another, v. Terms for each row
// and column cancel them: sum((a - u)(b - v)) = sum(a b) - v sum(a) - u sum(b - v). Sums wrap on the way.
#pragma once

#include <cstdint>

#include "lathe/cpu/kernels/gemm/operand_sums.hpp"
#include "lathe/cpu/kernels/gemm/schemes/base.hpp"
#include "lathe/cpu/kernels/gemm/vector_tile.hpp"
#include "lathe/simd/register_barrier.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <QuantizedType T>
class ByteScheme : public SchemeBase<T, simd::DotFor<T>> {
 public:
  using Dot = simd::DotFor<T>;

  /// 2x2 blocks take four words at a time, and are so much faster that it pays to fill the last four with zeros.
  static constexpr int word_step = Dot::blocks_2x2 ? 4 : 1;
  static constexpr int row_step = Dot::blocks_2x2 ? 2 : 1;

  ByteScheme(std::int32_t input_zero_point, std::int32_t weight_zero)
      : SchemeBase<T, Dot>(input_zero_point, weight_zero), weight_zero_(weight_zero) {}

  std::int32_t weight_zero() const { return weight_zero_; }

  /// They must be whole words, which the dot takes as they are. `sum_operand` would read past them.
  bool takes_rows_in_place(const typename T::storage* first, std::int64_t stride, std::int64_t depth) const {
    const auto odd = static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(first)) | stride | depth;
    return !Dot::blocks_2x2 && this->inputs().offset() == 0 && weight_zero_ == 0 && odd % 4 == 0;
  }

  template <Side side>
  const std::int32_t* seal_inputs(Strided<std::int32_t> packed, std::int64_t count, const DepthBlock& block,
                                  std::int32_t* terms) const {
    if (weight_zero_ != 0) sum_operand<Dot, side, false>(packed, count, block.values.size(), 0, -weight_zero_, terms);
    arrange<side>(packed, block.words.size(), count);
    return weight_zero_ != 0 ? terms : nullptr;
  }

  const std::int32_t* seal_weights(Strided<std::int32_t> packed, std::int64_t count, const DepthBlock& block,
                                   std::int32_t* terms) const {
    const auto start = -weight_zero_ * static_cast<std::int32_t>(block.values.size());
    sum_operand<Dot, Side::right, true>(packed, count, block.values.size(), start, -this->inputs().zero(), terms);
    arrange<Side::right>(packed, block.words.size(), count);
    return terms;
  }

  /// 2x2 blocks want two words of each of two rows, or of two columns, in a vector. On the left, an odd `count` needs
  /// the row after it to exist.
  template <Side side>
  static void arrange(Strided<std::int32_t> operand, std::int64_t words, std::int64_t count) {
    if constexpr (Dot::blocks_2x2) arrange_2x2<side>(operand, words, count);
  }

 private:
  template <Side side>
  LATHE_KERNEL static void arrange_2x2(Strided<std::int32_t> operand, std::int64_t words, std::int64_t count) {
    constexpr bool left = side == Side::left;
    constexpr int lanes = simd::lanes<std::int32_t>;
    const std::int64_t length = left ? words_in_2x2(words) : round_up(count, lanes);
    const auto pair_up = [&]<int vectors>(simd::Constant<vectors>, std::int32_t* first, std::int32_t* second) {
      simd::Array<simd::Array<simd::Ints, 2>, vectors> v;
      simd::unroll<vectors>([&](int i) {
        v[i] = {simd::load<std::int32_t>(first + i * lanes), simd::load<std::int32_t>(second + i * lanes)};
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

  std::int32_t weight_zero_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

// 8-bit layers on a dot product of bytes.
//
// A byte has no room to lose its zero point, so the input keeps one, u, and the weights another, v. Terms for each row
// and column cancel them: sum((a - u)(b - v)) = sum(a b) - v sum(a) - u sum(b - v). Sums wrap on the way.
#pragma once

#include <cstdint>

#include "lathe/cpu/kernels/gemm/operand_sums.hpp"
#include "lathe/cpu/kernels/gemm/schemes/base.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <QuantizedType T, class Instruction = simd::DotFor<T>>
class ByteScheme : public SchemeBase<T, Instruction> {
 public:
  using Dot = Instruction;

  /// 2x2 blocks take four words at a time, and are so much faster that it pays to fill the last four with zeros.
  static constexpr int word_step = Dot::blocks_2x2 ? 4 : 1;

  ByteScheme(std::int32_t input_zero_point, std::int32_t weight_zero)
      : SchemeBase<T, Dot>(input_zero_point, weight_zero), weight_zero_(weight_zero) {}

  std::int32_t weight_zero() const { return weight_zero_; }

  /// They must be whole words, which the dot takes as they are. `sum_operand` would read past them.
  bool takes_rows_in_place(const typename T::storage* first, std::int64_t stride, std::int64_t depth) const {
    return !Dot::blocks_2x2 && this->inputs().offset() == 0 && weight_zero_ == 0 &&
           this->are_whole_words(first, stride, depth);
  }

  template <Side side>
  const std::int32_t* seal_inputs(Strided<std::int32_t> packed, std::int64_t count, const DepthBlock& block,
                                  std::int32_t* terms) const {
    if (weight_zero_ != 0) sum_operand<Dot, side, false>(packed, count, block.values.size(), 0, -weight_zero_, terms);
    ByteScheme::template arrange<side>(packed, block.words.size(), count);
    return weight_zero_ != 0 ? terms : nullptr;
  }

  /// Packing and sealing in one pass, for rows of whole vectors.
  const std::int32_t* pack_rows(Strided<const typename T::storage> rows, std::int64_t count, const DepthBlock& block,
                                Strided<std::int32_t> packed, std::int32_t* terms) const
    requires(Dot::blocks_2x2)
  {
    const bool plain = this->inputs().offset() == 0 && weight_zero_ == 0;
    (plain ? pack_rows_2x2<Dot, T, true> : pack_rows_2x2<Dot, T, false>)(rows, count, block.values.size(), packed,
                                                                         -weight_zero_, terms);
    return weight_zero_ != 0 ? terms : nullptr;
  }

  const std::int32_t* seal_weights(Strided<std::int32_t> packed, std::int64_t count, const DepthBlock& block,
                                   std::int32_t* terms) const {
    const auto start = -weight_zero_ * static_cast<std::int32_t>(block.values.size());
    sum_operand<Dot, Side::right, true>(packed, count, block.values.size(), start, -this->inputs().zero(), terms);
    ByteScheme::template arrange<Side::right>(packed, block.words.size(), count);
    return terms;
  }

 private:
  std::int32_t weight_zero_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

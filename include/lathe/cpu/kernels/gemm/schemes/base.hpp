// A *scheme* says how one type of layer is packed, multiplied and finished. Each derives from `SchemeBase`, which
// documents all that GEMM asks of it, and hides what differs.
#pragma once

#include <cstdint>
#include <type_traits>

#include "lathe/cpu/kernels/base/encoding.hpp"
#include "lathe/cpu/kernels/base/epilogue.hpp"
#include "lathe/cpu/kernels/gemm/product.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class T, class Instruction>
class SchemeBase {
 public:
  using Type = T;
  using Element = typename T::storage;

  /// The instruction, with the types of its lanes.
  using Dot = Instruction;
  using Word = typename Dot::Word;
  using Sum = typename Dot::Sum;

  /// What packed weights hold. A scheme that keeps them smaller than the dot takes them has
  /// `unpack(Word* words, const Stored* weights, count)`, which may move a vector more.
  using Stored = typename Dot::Weight;

  /// From sums to the output.
  using Finish = Epilogue<T>;

  static constexpr bool elements_are_words =
      std::is_same_v<Element, typename Dot::Activation> && Dot::values_per_word == 1;
  static constexpr Accumulation accumulation = Accumulation::full;

  /// Packed weights are filled with zeros to a multiple of this many words, and on the left of this many rows.
  static constexpr int word_step = 1, row_step = 1;

  /// `weight_zero` is the `int8_t` that stands for a real 0 among 8-bit weights.
  SchemeBase(std::int32_t input_zero_point, std::int32_t /*weight_zero*/) : inputs_{input_zero_point} {}

  Encoding<T, typename Dot::Activation> inputs() const { return inputs_; }

  /// What packed weights hold for a real 0.
  static std::int32_t weight_zero() { return 0; }

  /// Whether rows of the input can be the left operand where they lie. If so, they are not sealed.
  static bool takes_rows_in_place(const Element* /*first*/, std::int64_t /*stride*/, std::int64_t /*depth*/) {
    return elements_are_words;
  }

  /// The last step in packing `count` rows or columns of the input. Returns what must be added to the sums of each, in
  /// `terms`, or null.
  template <Side side>
  static const Sum* seal_inputs(Strided<Word> /*packed*/, std::int64_t /*count*/, const DepthBlock& /*block*/,
                                Sum* /*terms*/) {
    return nullptr;
  }

  /// The same for columns of weights that are packed during a call, and so have no bias to hold their terms.
  static const Sum* seal_weights(Strided<Word> /*packed*/, std::int64_t /*count*/, const DepthBlock& /*block*/,
                                 Sum* /*terms*/) {
    return nullptr;
  }

  /// The last step in packing weights ahead of time.
  template <Side side>
  static void arrange(Strided<Word> /*packed*/, std::int64_t /*words*/, std::int64_t /*count*/) {}

 private:
  Encoding<T, typename Dot::Activation> inputs_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

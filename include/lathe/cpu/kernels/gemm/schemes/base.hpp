// A *scheme* says how one type of layer is packed, multiplied and finished. Each derives from `SchemeBase`, which
// documents all that GEMM asks of it, and hides what differs.
#pragma once

#include <cstdint>
#include <type_traits>

#include "lathe/cpu/kernels/base/encoding.hpp"
#include "lathe/cpu/kernels/base/epilogue.hpp"
#include "lathe/cpu/kernels/gemm/blocks_2x2.hpp"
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
  static constexpr Accumulation accumulation =
      simd::are_half_sums<typename Dot::Sums> ? Accumulation::half : Accumulation::full;

  /// Packed weights are filled with zeros to a multiple of this many words, and on the left of this many rows.
  static constexpr int word_step = 1, row_step = Dot::blocks_2x2 ? 2 : 1;

  /// `weight_zero` is the `int8_t` that stands for a real 0 among 8-bit weights.
  SchemeBase(std::int32_t input_zero_point, std::int32_t /*weight_zero*/) : inputs_{input_zero_point} {}

  Encoding<T, typename Dot::Activation> inputs() const { return inputs_; }

  /// What packed weights hold for a real 0.
  static std::int32_t weight_zero() { return 0; }

  /// Whether rows of the input can be the left operand where they lie. If so, they are not sealed.
  static bool takes_rows_in_place(const Element* first, std::int64_t stride, std::int64_t depth) {
    return std::is_same_v<Element, typename Dot::Weight> && are_whole_words(first, stride, depth);
  }

  /// The last step in packing `count` rows or columns of the input. Returns what must be added to the sums of each, in
  /// `terms`, or null.
  template <Side side>
  static const Sum* seal_inputs(Strided<Word> packed, std::int64_t count, const DepthBlock& block, Sum* /*terms*/) {
    arrange<side>(packed, block.words.size(), count);
    return nullptr;
  }

  /// The same for columns of weights that are packed during a call, and so have no bias to hold their terms.
  static const Sum* seal_weights(Strided<Word> /*packed*/, std::int64_t /*count*/, const DepthBlock& /*block*/,
                                 Sum* /*terms*/) {
    return nullptr;
  }

  /// The last step in packing weights ahead of time.
  template <Side side>
  static void arrange([[maybe_unused]] Strided<Word> packed, [[maybe_unused]] std::int64_t words,
                      [[maybe_unused]] std::int64_t count) {
    if constexpr (Dot::blocks_2x2) arrange_2x2<Dot, side>(packed, words, count);
  }

 protected:
  static bool are_whole_words(const Element* first, std::int64_t stride, std::int64_t depth) {
    const auto place = static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(first) / sizeof(Element));
    return (place | stride | depth) % Dot::values_per_word == 0;
  }

 private:
  Encoding<T, typename Dot::Activation> inputs_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

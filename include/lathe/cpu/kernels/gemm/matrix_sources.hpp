// Sources that pack a strided matrix during the call.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "lathe/cpu/kernels/base/transpose.hpp"
#include "lathe/cpu/kernels/gemm/scheme.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// A task's part of an operand, and the scratch memory in which it is packed.
template <class Scheme>
struct MatrixOperand {
  using Element = typename Scheme::Element;

  Strided<const Element> matrix;
  bool transposed;
  Strided<typename Scheme::Word> packed;
  typename Scheme::Sum* terms;
  Element* turned;  ///< Room for a block, unless its elements are words.

  /// A block with contiguous rows. If the operand is stored transposed, it is turned first.
  Strided<const Element> upright(Range rows, Range columns) const {
    if (!transposed) return matrix.from(rows.begin, columns.begin);
    Strided<Element> room{turned, columns.size()};
    if constexpr (std::is_same_v<Element, typename Scheme::Word>) room = packed;
    transpose_matrix(room, matrix.from(columns.begin, rows.begin), columns.size(), rows.size());
    return room;
  }
};

/// The input, on the left. It is packed a pass at a time.
template <class Scheme>
class MatrixRows {
  using Dot = typename Scheme::Dot;
  using Element = typename Scheme::Element;
  using Word = typename Scheme::Word;

 public:
  static constexpr bool packs_in_bind = true;

  MatrixRows(const Scheme& scheme, const MatrixOperand<Scheme>& operand) : scheme_(scheme), operand_(operand) {}

  void start(const DepthBlock& block) {
    block_ = block;
    first_row_ = -1;
  }

  void bind(Product<Dot>& p, Range rows) {
    if (std::exchange(first_row_, rows.begin) != rows.begin) pack(p, rows);
  }

 private:
  [[gnu::noinline]] void pack(Product<Dot>& p, Range rows) const {
    const Strided<const Element> a = operand_.upright(rows, block_.values);
    if constexpr (std::is_same_v<Element, Word>) {
      p.left = a;
    } else {
      encode(a, rows.size(), block_.values.size());
      p.left = operand_.packed;
      p.row_terms = scheme_.template seal_inputs<Side::left>(operand_.packed, rows.size(), block_, operand_.terms);
    }
  }

  LATHE_KERNEL void encode(Strided<const Element> a, std::int64_t rows, std::int64_t depth) const {
    using Lane = typename Dot::Activation;
    const Strided<Word> packed = operand_.packed;
    const auto encoded = scheme_.inputs().function();
    const std::int64_t whole = depth - depth % simd::lanes<Lane>;
    for (std::int64_t row = 0; row < rows; ++row) {
      Lane* const to = reinterpret_cast<Lane*>(packed[row]);
      for (std::int64_t k = 0; k < whole; k += simd::lanes<Lane>) {
        simd::expect_loads(a[row] + k);
        simd::store_bits(to + k, encoded(simd::load<Lane>(a[row] + k)));
      }
    }
    for (std::int64_t row = 0; whole < depth && row < rows; ++row) {
      simd::store_bits(reinterpret_cast<Lane*>(packed[row]) + whole,
                       encoded(simd::load<Lane>(a[row] + whole, static_cast<int>(depth - whole))));
    }
  }

  Scheme scheme_;
  MatrixOperand<Scheme> operand_;
  DepthBlock block_{};
  std::int64_t first_row_ = -1;  // Of those that are packed.
};

/// What plays the weights, on the right. It is packed a block at a time.
template <class Scheme>
class MatrixColumns {
  using Dot = typename Scheme::Dot;
  using Element = typename Scheme::Element;
  using Word = typename Scheme::Word;
  using Lane = std::conditional_t<FloatType<typename Scheme::Type>, typename Dot::Activation, typename Dot::Weight>;

 public:
  using Weights = Encoding<typename Scheme::Type, Lane>;
  static constexpr bool packs_in_bind = false;

  /// `rows` is how many meet each column.
  MatrixColumns(const Scheme& scheme, Weights encoding, const MatrixOperand<Scheme>& operand, std::int64_t rows,
                std::int64_t columns)
      : scheme_(scheme), encoding_(encoding), operand_(operand), rows_(rows), columns_(columns) {}

  [[gnu::noinline]] void start(const DepthBlock& block) {
    if constexpr (std::is_same_v<Element, Word>) {
      // The lanes past the last column are multiplied too. What an earlier call left there might be slow denormals.
      for (std::int64_t k = 0; operand_.transposed && k < block.values.size(); ++k)
        simd::store(operand_.packed[k] + (columns_ - 1) / lanes * lanes, simd::Floats(0));
      // A block that one row of tiles reads is not worth a copy.
      if (operand_.transposed || (rows_ <= Dot::rows && columns_ % lanes == 0)) {
        words_ = operand_.upright(block.values, {0, columns_});
        return;
      }
    }
    encode(operand_.upright(block.values, {0, columns_}), block.values.size());
    words_ = operand_.packed;
    terms_ = scheme_.seal_weights(operand_.packed, columns_, block, operand_.terms);
  }

  void bind(Product<Dot>& p, Range columns) const { p.template bind<Side::right>(words_, terms_, columns.begin); }

 private:
  static constexpr int lanes = simd::lanes<Word>;

  /// Zeros fill the last word, so it does not matter what the left operand has there.
  LATHE_KERNEL void encode(Strided<const Element> b, std::int64_t depth) const {
    constexpr int per_word = Dot::values_per_word;
    const auto encoded = encoding_.function();
    const std::int64_t columns = columns_;
    Strided<Word> packed = operand_.packed;
    for (std::int64_t k = 0; k < depth; k += per_word, packed.data += packed.stride) {
      simd::for_each_vector<Lane>(columns, [&](std::int64_t i, auto count) {
        simd::Array<simd::Vec<typename Dot::Activation>, per_word> lines;
        simd::unroll<per_word>([&](int d) {
          lines[d] = simd::cast<typename Dot::Activation>(k + d < depth ? encoded(simd::load<Lane>(b[k + d] + i, count))
                                                                        : simd::Vec<Lane>(Lane{}));
        });
        const auto words = Dot::interleave(lines);
        simd::unroll<per_word>([&](int d) { simd::store(packed.data + i + d * lanes, words[d]); });
      });
    }
  }

  Scheme scheme_;
  Weights encoding_;
  MatrixOperand<Scheme> operand_;
  std::int64_t rows_, columns_;
  Strided<const Word> words_{};
  const typename Scheme::Sum* terms_ = nullptr;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

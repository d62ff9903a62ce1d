// The words of this folder, and what a tile is asked to multiply.
//
//                              columns                A *word* is 32 bits of values that follow one another in the
//                     |<- panel ->|                   sum: one float, two 16-bit integers or four bytes.
//                  -  +-----------+-------+
//           a block   |   right   |       |           The *depth* is the length of the sum. It is walked in *blocks*,
//           of words  |           |       |           so that a *panel* of the right operand stays in the first cache.
//                  -  +-----------+-------+
//      +-----------+  +-----------+-------+           A *tile* of sums stays in registers for a whole block.
//      |   left    |  |   tile    |       |
// rows +-----------+  +-----------+       |           A *pass* is the rows and columns of one `Product`, and a *task*
//      |           |  |                   |           is all the passes and blocks that one thread makes in a row.
//      +-----------+  +-------------------+
//
// The result's columns are contiguous, so the *weights* are the right operand in NHWC and the left one in NCHW. The
// other operand is the *input*.
#pragma once

#include <cstdint>
#include <tuple>
#include <type_traits>

#include "lathe/core/shape.hpp"
#include "lathe/cpu/kernels/base/lookahead.hpp"
#include "lathe/cpu/kernels/base/rows.hpp"
#include "lathe/simd/dot.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

using simd::Side;

constexpr Side opposite(Side side) { return side == Side::left ? Side::right : Side::left; }

/// The columns of a register of sums.
template <class Dot>
inline constexpr int lanes_of = Dot::Sums::size;

/// The columns of a whole tile.
template <class Dot>
inline constexpr std::int64_t panel_width = Dot::vectors * lanes_of<Dot>;

/// One block of the depth.
struct DepthBlock {
  Range words, values;
};

/// Left rows in pieces that lie anywhere, for a dot that `streams`. Bytes are as they are stored, and not sealed.
struct GatheredRows {
  const void* const* pieces = nullptr;  ///< [piece][row]
  std::int64_t words = 0;               ///< Of a piece.
  std::uint8_t flip = 0;                ///< What encodes a byte: 0 or 128.
  std::int32_t factor = 0;              ///< Times the sum of a row's bytes, its term.
};

/// left * right + the terms that are not null, for operands that are in cache.
template <class Dot>
struct Product {
  using Word = typename Dot::Word;
  using Sum = typename Dot::Sum;

  std::int64_t rows = 0;
  std::int64_t columns = 0;  ///< Without `simd::has_masks`, read and written up to a whole number of vectors.
  std::int64_t words = 0;

  Strided<const Word> left{};
  /// If not 0, a left row comes in pieces of this many words, each `piece_stride` after the one before.
  std::int64_t piece = 0, piece_stride = 0;
  /// If it has pieces, it stands for `left`.
  [[no_unique_address]] std::conditional_t<Dot::streams, GatheredRows, std::tuple<>> gathered{};

  Strided<const Word> right{};    ///< The first panel: a row for each word.
  std::int64_t panel_stride = 0;  ///< From that to the next.

  Lookahead next_weights{};

  const Sum* row_terms = nullptr;
  const Sum* column_terms = nullptr;
  /// The sums of earlier blocks. They are added last, so that a float's rounding grows with the block alone.
  Strided<const Sum> partial{};

  /// Takes one operand and its terms from `first` on, out of a matrix with a row for each row, or for each word.
  template <Side side>
  void bind(Strided<const Word> operand, const Sum* terms, std::int64_t first) {
    (side == Side::left ? row_terms : column_terms) = terms == nullptr ? terms : terms + first;
    if constexpr (side == Side::left) {
      left = operand.from(first, 0);
    } else {
      right = operand.from(0, first);
      panel_stride = panel_width<Dot>;
    }
  }

  void skip_rows(std::int64_t count) {
    left = left.from(count, 0);
    if (row_terms != nullptr) row_terms += count;
    partial = partial.from_if_present(count, 0);
  }

  /// Leaves out some whole panels.
  void skip_columns(std::int64_t count) {
    right.data += count / panel_width<Dot> * panel_stride;
    if (column_terms != nullptr) column_terms += count;
    partial = partial.from_if_present(0, count);
  }
};

/// Whether a product's left rows may come in pieces. A dot that takes several words a step would lose by short ones.
template <class Dot, Side weights>
inline constexpr bool takes_pieces =
    // NOLINTNEXTLINE(modernize-avoid-c-style-cast): it takes the substituted enumerator for a cast
    std::is_same_v<typename Dot::Weight, float> && Dot::span == 1 && weights == Side::right;

}  // namespace lathe::detail::inline LATHE_ISA::cpu

// The inner loops of every matrix product, on vector registers.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "lathe/cpu/kernels/gemm/blocks_2x2.hpp"
#include "lathe/cpu/kernels/gemm/destinations.hpp"
#include "lathe/simd/register_barrier.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// With 64 columns to a panel, much of a layer may be in narrower tiles, and more shapes of those are worth their code.
inline constexpr bool wide_tiles = simd::vector_bytes == 64;

template <class Sum>
alignas(64) inline constexpr simd::Array<Sum, 4 * simd::lanes<Sum>> zeros_row{};

/// All the columns that whole tiles cover, or those of one narrower tile.
template <class Dot>
struct TileColumns {
  std::int64_t begin, end;
  const typename Dot::Word* right;  ///< At the first of them.
};

template <class Dot, Side weights, int rows, int vectors>
class GemmTile {
 public:
  /// The tiles in some rows and columns: at least one. A narrow tile comes only once across, and a short one once down.
  template <class To>
  LATHE_KERNEL static void run(const Product<Dot>& product, const To& destination, Range some_rows,
                               const TileColumns<Dot>& columns, Lookahead& lookahead) {
    Held<Product<Dot>> p = product;
    Held<To> to = destination;
    Lookahead ahead = lookahead;  // In registers.
    const auto [begin, end, first] = columns;
    std::int64_t row = some_rows.begin;
    do {
      const Word* right = first;
      std::int64_t column = vectors < Dot::vectors ? begin : 0;
      do {
        GemmTile tile;
        tile.make(p, to, row, column, right, ahead);
        right += p.panel_stride;
        column += vectors * lanes;
      } while (vectors == Dot::vectors && column < end);
      row += rows;
    } while (rows >= Dot::rows && row < some_rows.end);
    if constexpr (looks_ahead) lookahead = ahead;
  }

 private:
  using Word = typename Dot::Word;
  using Sum = typename Dot::Sum;
  using Words = simd::Vec<Word>;
  using Sums = typename Dot::Sums;
  static constexpr int lanes = lanes_of<Dot>;
  static constexpr int parts = lanes / simd::lanes<Word>;  ///< The right operand's vectors for one of sums.
  static constexpr int even_rows = Dot::blocks_2x2 ? rows + rows % 2 : rows;
  /// It was measured on x86 alone, and the other dots take several cache lines a step.
  static constexpr bool looks_ahead = Dot::span == 1 && vectors == Dot::vectors && rows > 1;

  /// A copy, which no store can alias, where there are the scalar registers to hold it.
  template <class Argument>
  using Held = std::conditional_t<(Dot::span > 1), const Argument, const Argument&>;

  /// The bias goes with the weights.
  static constexpr bool by_column = weights == Side::right;

  template <class To>
  LATHE_INLINE void make(const Product<Dot>& p, const To& to, std::int64_t row, std::int64_t column, const Word* right,
                         Lookahead& ahead) {
    start(by_column ? p.column_terms : p.row_terms, row, column);
    Strided<const Word> left = p.left.from(row, 0);
    if constexpr (takes_pieces<Dot, weights>) {
      const std::int64_t piece = p.piece > 0 ? p.piece : p.words;
      for (std::int64_t done = 0; done < p.words; done += piece, left.data += p.piece_stride)
        accumulate(left, {right + done * p.right.stride, p.right.stride}, piece, ahead);
    } else {
      accumulate(left, {right, p.right.stride}, p.words, ahead);
    }
    // The input has terms only to cancel the zero point of byte weights.
    if constexpr (sizeof(typename Dot::Weight) == 1) {
      if (const Sum* const terms = by_column ? p.row_terms : p.column_terms)
        each([&](Sums& sums, int r, int v) { sums += term(terms, !by_column, row + r, column + v * lanes); });
    }
    const auto last = [&] {
      if constexpr (simd::has_masks && (std::is_same_v<Sum, float> || To::whole_tiles)) {
        return static_cast<int>(std::min<std::int64_t>(p.columns - column - (vectors - 1) * lanes, lanes));
      } else {
        return simd::Whole{};
      }
    }();
    if (p.partial.data != nullptr) {
      along_tile<rows, vectors>(sums_, p.partial.from(row, column), last,
                                [](Sums& sums, const Sum* place, auto count)
                                    LATHE_INLINE_BODY { sums += simd::load_sums<Sums>(place, count); });
    }
    to.template store<weights, rows, vectors>(sums_, row, column, last);
  }

  LATHE_INLINE static Sums term(const Sum* terms, bool of_columns, std::int64_t row, std::int64_t column) {
    return of_columns ? simd::load_sums<Sums>(terms + column) : Sums(terms[row]);
  }

  template <class Body>
  LATHE_INLINE void each(const Body& body) {
    simd::unroll<rows * vectors>([&](int i) { body(sums_[i], i / vectors, i % vectors); });
  }

  /// Sets the sums to the bias, if there is one, in the form that `accumulate` takes.
  LATHE_INLINE void start(const Sum* bias, std::int64_t row, std::int64_t column) {
    if constexpr (by_column && parts == 1 && !Dot::blocks_2x2) {
      // A load costs no more than a copy, and a row of zeros saves the code of the second case.
      const Sum* terms = bias != nullptr ? bias + column : zeros_row<Sum>.values;
      each([&](Sums& sums, int /*r*/, int v) {
        if (v == 0) terms = simd::register_barrier_arm(terms);
        sums = simd::load<Sum>(terms + v * lanes);
      });
    } else if (bias == nullptr) {
      simd::unroll<even_rows * vectors>([&](int i) { sums_[i] = Sums(Sum{0}); });
    } else if constexpr (Dot::blocks_2x2) {
      // The blocks repeat down the tile, or else across it.
      each_2x2([&](Sums& first, Sums& second, int r, int v) {
        if ((by_column ? r : v) > 0) {
          first = sums_[by_column ? v : r * vectors];
          second = sums_[(by_column ? v : r * vectors) + vectors];
        } else {
          first = term(bias, by_column, row + r, column + v * lanes);
          second = term(bias, by_column, row + r + 1, column + v * lanes);
          Dot::trade_halves(first, second);
        }
      });
    } else {
      each([&](Sums& sums, int r, int v) { sums = term(bias, by_column, row + r, column + v * lanes); });
    }
  }

  /// Calls `body(a vector of row r, the one under it, r, v)` for the even rows.
  template <class Body>
  LATHE_INLINE void each_2x2(const Body& body) {
    simd::unroll<even_rows / 2 * vectors>([&](int i) {
      const int r = i / vectors * 2;
      body(sums_[r * vectors + i % vectors], sums_[(r + 1) * vectors + i % vectors], r, i % vectors);
    });
  }

  /// Calls `use(word, i, vector)` for the vectors in `count` words of the right operand, and moves past them. Two
  /// registers are left for them, so they load as pairs.
  template <int count, class Use>
  LATHE_INLINE static void for_words(Strided<const Word>& right, const Use& use) {
    constexpr int across = vectors * parts;
    constexpr int batch = std::min(across, 2);
    simd::Array<Words, batch> b;
    simd::unroll<count * across>([&]<int step>(simd::Constant<step>) {
      constexpr int i = step % across;
      if constexpr (i % batch == 0) {
        simd::unroll<batch>([&](int k) { b[k] = simd::load<Word>(right.data + (i + k) * simd::lanes<Word>); });
        if constexpr (i + batch == across) right.data = simd::register_barrier_arm(right[1]);
      }
      use(simd::Constant<step / across>{}, simd::Constant<i>{}, b[i % batch]);
    });
  }

  /// For a dot that multiplies by a lane.
  LATHE_INLINE void accumulate(Strided<const Word> left, Strided<const Word> right, std::int64_t words,
                               Lookahead& /*ahead*/)
    requires(Dot::span == 4)
  {
    const auto take = [&]<int count>(simd::Constant<count>, const Word* end) LATHE_INLINE_BODY {
      for (; left.data != end; left.data += count) {
        simd::Array<Words, rows> a;
        simd::unroll<rows>([&](int r) { a[r] = count == 1 ? Dot::load_word(left[r]) : simd::load<Word>(left[r]); });
        for_words<count>(right, [&]<int word, int i>(simd::Constant<word>, simd::Constant<i>, Words b) {
          simd::unroll<rows>([&](int r) { multiply_add<word * parts + i % parts>(r, i / parts, a[r], b); });
        });
      }
    };
    const Word* const end = left.data + words;
    if constexpr (Dot::blocks_2x2) {
      accumulate_2x2(left, right, words_in_2x2(words));
    } else {
      take(simd::Constant<4>{}, end - (words & 3));
    }
    take(simd::Constant<1>{}, end);
  }

  /// For one that takes a word of the left operand in every lane.
  LATHE_INLINE void accumulate(Strided<const Word> left, Strided<const Word> right, std::int64_t words,
                               Lookahead& ahead)
    requires(Dot::span == 1)
  {
    const Word* const end = left.data + words;
    const auto one_word = [&]() LATHE_INLINE_BODY {
      simd::Array<Words, vectors> b;
      simd::unroll<vectors>([&](int v) { b[v] = simd::load<Word>(right.data + v * lanes); });
      left.data = simd::register_barrier_x86(left.data);
      Strided<const Word> three_rows = left;
      simd::unroll<rows>([&](int r) {
        if (r > 0 && r % 3 == 0) three_rows.data = simd::register_barrier_x86(left[r]);
        const Words a(simd::read<Word>(three_rows[r % 3]));
        simd::unroll<vectors>([&](int v) { multiply_add<0>(r, v, a, b[v]); });
      });
      ++left.data;
      right.data += right.stride;
    };
    if constexpr (looks_ahead) {
      if (ahead.wanted()) {
        // With few rows of tiles, a step's share of the weights on the right is up to half of what it reads.
        for (; left.data != end; ahead.advance<2, by_column ? 2 * panel_width<Dot> : 1>()) one_word();
      }
    }
    while (left.data != end) one_word();
  }

  /// Takes the sums as 2x2 blocks and leaves them as rows. Moves both operands on by `words`.
  LATHE_INLINE void accumulate_2x2(Strided<const Word>& left, Strided<const Word>& right, std::int64_t words) {
    for (const Word* const end = left.data + words; left.data != end; left.data += 4) {
      simd::Array<Words, even_rows> a;
      simd::unroll<even_rows>([&](int r) { a[r] = simd::load<Word>(left[r]); });
      // Steps 0 and 1 have the first two words, for the first and the last two columns of each vector.
      for_words<4>(right, [&](int step, int v, Words b) {
        simd::unroll<even_rows / 2>([&](int pair) {
          Sums& sums = sums_[(2 * pair + step % 2) * vectors + v];
          sums = Dot::multiply_add_2x2(sums, a[2 * pair + step / 2], b);
        });
      });
    }
    each_2x2([](Sums& first, Sums& second, int /*r*/, int /*v*/) { Dot::trade_halves(first, second); });
  }

  template <int word>
  LATHE_INLINE void multiply_add(int r, int v, Words a, Words b) {
    sums_[r * vectors + v] = Dot::template multiply_add<word, weights>(sums_[r * vectors + v], a, b);
  }

  simd::Array<Sums, even_rows * vectors> sums_;
};

/// All rows of some columns, which take `vectors` at a time.
template <Side weights, int vectors, class Dot, class To>
LATHE_INLINE void multiply_columns(const Product<Dot>& p, const To& to, const TileColumns<Dot>& columns,
                                   Lookahead& ahead) {
  const auto take = [&]<int rows>(simd::Constant<rows>, Range some) LATHE_INLINE_BODY {
    GemmTile<Dot, weights, rows, vectors>::run(p, to, some, columns, ahead);
    return some.end;
  };
  if constexpr (To::whole_tiles) {
    take(simd::Constant<Dot::rows>{}, {0, p.rows});
  } else {
    // A small tile waits on its own results. So a narrow one is taller, 8 rows go as 4 + 4, and 6 as 3 + 3.
    constexpr int tallest = vectors == 1 && wide_tiles ? 8 : Dot::rows;
    constexpr bool threes = vectors == Dot::vectors || !wide_tiles;
    constexpr int pair = Dot::blocks_2x2 ? 2 : 1;
    const std::int64_t tall = (p.rows - (threes && p.rows % tallest != 0 ? 3 : 0)) / tallest * tallest;
    std::int64_t row = tall > 0 ? take(simd::Constant<tallest>{}, {0, tall}) : 0;
    while (row < p.rows) {
      const std::int64_t left = p.rows - row;
      row = left >= 4 && (left != 6 || !threes) ? take(simd::Constant<4>{}, {row, row + 4})
            : left >= 3 && threes               ? take(simd::Constant<threes ? 3 : 1>{}, {row, row + 3})
            : left >= pair                      ? take(simd::Constant<pair>{}, {row, row + pair})
                                                : take(simd::Constant<1>{}, {row, row + 1});
    }
  }
}

/// Whole tiles, then narrower ones for the columns that remain.
template <Side weights, class Dot, class To>
LATHE_KERNEL void multiply_on_vectors(const Product<Dot>& p, const To& to) {
  static_assert(Dot::vectors <= 4, "each narrower tile comes at most once");
  constexpr int lanes = lanes_of<Dot>;
  Lookahead ahead = p.next_weights;
  const std::int64_t end = round_up(p.columns, lanes);
  TileColumns<Dot> columns{0, end - end % panel_width<Dot>, p.right.data};
  if (columns.end > 0) multiply_columns<weights, Dot::vectors>(p, to, columns, ahead);
  const std::int64_t whole = columns.end;
  const auto take = [&]<int vectors>(simd::Constant<vectors>) LATHE_INLINE_BODY {
    const std::int64_t column = columns.end;
    if (end - column < vectors * lanes) return;
    columns = {column, column + vectors * lanes,
               p.right.data + whole / panel_width<Dot> * p.panel_stride + (column - whole)};
    multiply_columns<weights, vectors>(p, to, columns, ahead);
  };
  if constexpr (wide_tiles) take(simd::Constant<3>{});
  if constexpr (Dot::vectors > 2) take(simd::Constant<2>{});
  take(simd::Constant<1>{});
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu

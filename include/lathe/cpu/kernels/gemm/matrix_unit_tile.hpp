// Products on a matrix unit. Their operands are packed as for the vector tiles, which do what it cannot.
#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/cpu/kernels/gemm/vector_tile.hpp"
#include "lathe/simd/matrix_unit.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class Dot, class Unit = simd::MatrixUnit>
class MatrixUnitTile {
 public:
  using Sum = typename Dot::Sum;
  static constexpr int side = Unit::side;

  /// Whether it is quicker than the vectors. They round floats otherwise, so for those the tasks must not matter.
  static bool suits(const Product<Dot>& p) { return p.words >= side && (p.rows >= 4 || std::is_same_v<Sum, float>); }

  template <Side weights>
  void multiply(const Product<Dot>& p, Strided<Sum> result) {
    // Whole steps read whole cache lines, but may leave too many words over.
    const std::int64_t step = 32 * (p.words % side) <= p.words ? side : p.words / ceil_div(p.words, side);
    const std::int64_t words = p.words / step * step;

    // The vector tiles go first if there are words over, or terms other than one matrix in memory.
    constexpr bool by_column = weights == Side::right;
    Strided<const Sum> initial = p.partial;
    if (by_column && initial.data == nullptr) initial = {p.column_terms, 0};
    const bool more_terms = p.row_terms != nullptr || (p.column_terms != nullptr && p.column_terms != initial.data);
    if (words < p.words || initial.data == nullptr || more_terms) {
      Product<Dot> rest = p;
      rest.words -= words;
      rest.left.data += words;
      rest.right.data = rest.words > 0 ? p.right[words] : p.right.data;
      rest.next_weights = {};
      multiply_on_vectors<weights>(rest, Destination<Sum>{result});
      initial = result;
    }

    for (std::int64_t row = 0; row < p.rows; row += 2 * side) {
      const auto rows = static_cast<int>(std::min<std::int64_t>(p.rows - row, 2 * side));
      unit_.shape(rows, static_cast<int>(step));
      for (std::int64_t column = 0; column < p.columns; column += 2 * side) {
        const bool wide = p.columns - column > side;
        const auto kernel = rows > side ? (wide ? unit_tiles<weights, 2, 2> : unit_tiles<weights, 2, 1>)
                                        : (wide ? unit_tiles<weights, 1, 2> : unit_tiles<weights, 1, 1>);
        kernel(unit_, p, initial, result, row, column, step);
      }
    }
  }

 private:
  /// `down` x `across` of the unit's tiles of the result: `initial`, plus the products of as many whole steps as there
  /// are.
  template <Side weights, int down, int across>
  LATHE_KERNEL static void unit_tiles(const Unit& unit, const Product<Dot>& p, Strided<const Sum> initial,
                                      Strided<Sum> result, std::int64_t row, std::int64_t column, std::int64_t step) {
    const auto each = [](const auto& body) LATHE_INLINE_BODY {
      simd::unroll<down * across>(
          [&]<int i>(simd::Constant<i>) { body.template operator()<i / across, i % across>(); });
    };
    const auto left = p.left.from(row, 0);
    const auto right = p.right.from(0, column / panel_width<Dot> * p.panel_stride + column % panel_width<Dot>);
    result = result.from(row, column);
    initial = initial.from(row, column);

    each([&]<int r, int c>() { unit.template load_sums<r, c>(initial[r * side] + c * side, initial.stride); });
    for (std::int64_t word = 0, last = p.words - step; word <= last; word += step) {
      each([&]<int r, int c>() {
        if constexpr (c == 0) unit.template load_left<r>(left[r * side] + word, left.stride);
        if constexpr (r == 0) unit.template load_right<c>(right[word] + c * side, right.stride);
        unit.template multiply_add<r, c, weights, Sum>();
      });
    }
    each([&]<int r, int c>() { unit.template store_sums<r, c>(result[r * side] + c * side, result.stride); });
  }

  Unit unit_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

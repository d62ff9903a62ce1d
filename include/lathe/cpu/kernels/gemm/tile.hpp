// Products of bytes on a matrix unit. Their operands are packed as for the vector tiles, which do what it cannot.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "lathe/cpu/backend.hpp"
#include "lathe/cpu/kernels/gemm/vector_tile.hpp"
#include "lathe/simd/matrix_unit.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Makes one task's products, on the matrix unit if that pays.
template <class Dot, class Unit = simd::MatrixUnit>
class Multiplication {
 public:
  /// Whether it does for sums of this many terms. Shorter ones would spend their time moving in and out.
  static bool on_unit(const Cpu& cpu, std::int64_t depth) {
    return simd::has_matrix_unit<Dot> && cpu.amx() && depth >= side * Dot::values_per_word;
  }

  static std::string_view name(const Cpu& cpu, std::int64_t depth) {
    return on_unit(cpu, depth) ? "gemm amx" : Dot::name;
  }

  /// Products are fastest with a multiple of this many rows.
  static constexpr std::int64_t row_step(bool on_unit) {
    return simd::has_matrix_unit<Dot> && on_unit ? 2 * side : Dot::rows;
  }

  explicit Multiplication(bool on_unit) : on_unit_(on_unit) {}

  template <simd::Side weights, class Out>
  void run(const Product<Dot, Out>& p) {
    if constexpr (simd::has_matrix_unit<Dot>) {
      if (on_unit_ && p.words >= side && p.rows >= 4) return run_on_unit<weights>(p);
    }
    multiply<weights>(p);
  }

 private:
  static constexpr int side = Unit::side;

  template <simd::Side weights>
  void run_on_unit(const Product<Dot>& p) {
    // Whole steps read whole cache lines, but may leave too many words over.
    const std::int64_t step = 32 * (p.words % side) <= p.words ? side : p.words / ceil_div(p.words, side);
    const std::int64_t words = p.words / step * step;

    // The vector tiles go first if there are words over, or terms that are not rows in memory.
    constexpr bool by_column = weights == simd::Side::right;
    Strided<const std::int32_t> initial = p.partial;
    if (initial.data == nullptr && by_column) initial = {p.column_terms, 0};
    if (words < p.words || initial.data == nullptr || (by_column ? p.row_terms : p.column_terms) != nullptr) {
      Product<Dot> rest = p;
      rest.words -= words;
      rest.left.data += words;
      rest.right.data = rest.words > 0 ? p.right[words] : p.right.data;
      rest.cold = false;
      multiply<weights>(rest);
      initial = p.result;
    }

    for (std::int64_t row = 0; row < p.rows; row += 2 * side) {
      const auto rows = static_cast<int>(std::min<std::int64_t>(p.rows - row, 2 * side));
      unit_.shape(rows, static_cast<int>(step));
      for (std::int64_t column = 0; column < p.columns; column += 2 * side) {
        const bool wide = p.columns - column > side;
        const auto kernel = rows > side ? (wide ? unit_tiles<weights, 2, 2> : unit_tiles<weights, 2, 1>)
                                        : (wide ? unit_tiles<weights, 1, 2> : unit_tiles<weights, 1, 1>);
        kernel(unit_, p, initial, row, column, step);
      }
    }
  }

  /// `down` x `across` of the unit's tiles of the result: `initial`, plus the products of as many whole steps as there
  /// are.
  template <simd::Side weights, int down, int across>
  LATHE_KERNEL static void unit_tiles(const Unit& unit, const Product<Dot>& p, Strided<const std::int32_t> initial,
                                      std::int64_t row, std::int64_t column, std::int64_t step) {
    const auto each = [](const auto& body) LATHE_INLINE_BODY {
      simd::unroll<down * across>(
          [&]<int i>(simd::Constant<i>) { body.template operator()<i / across, i % across>(); });
    };
    const auto left = p.left.from(row, 0);
    const auto right = p.right.from(0, column / panel_width<Dot> * p.panel_stride + column % panel_width<Dot>);
    const auto result = p.result.from(row, column);
    initial = initial.from(row, column);

    each([&]<int r, int c>() { unit.template load_sums<r, c>(initial[r * side] + c * side, initial.stride); });
    for (std::int64_t word = 0, last = p.words - step; word <= last; word += step) {
      each([&]<int r, int c>() {
        if constexpr (c == 0) unit.template load_left<r>(left[r * side] + word, left.stride);
        if constexpr (r == 0) unit.template load_right<c>(right[word] + c * side, right.stride);
        unit.template multiply_add<r, c, weights>();
      });
    }
    each([&]<int r, int c>() { unit.template store_sums<r, c>(result[r * side] + c * side, result.stride); });
  }

  bool on_unit_;
  Unit unit_;
};

}  // namespace lathe::detail::inline LATHE_ISA::cpu

// Transposes of matrices of any size whose elements have 1, 2 or 4 bytes.
//
// All rest on the perfect shuffle. Zipping the two halves of N elements takes index i to 2i mod (N - 1), so log2(R)
// zips transpose a dense matrix of R rows, whatever its number of columns, and as many unzips take it back.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <utility>

#include "lathe/core/shape.hpp"
#include "lathe/cpu/kernels/base/rows.hpp"
#include "lathe/cpu/kernels/base/with_constant.hpp"
#include "lathe/simd/interleave.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class Raw>
class Transposer {
 public:
  /// y[column][row] = x[row][column]
  static void run(Strided<Raw> y, Strided<const Raw> x, std::int64_t rows, std::int64_t columns) {
    const auto by_ways = [&]<int ways>(simd::Constant<ways>) { split<ways>(y, x.data, rows); };
    if (x.stride == columns && rows >= lanes && with_constant<2, 3, 4>(columns, by_ways)) return;
    const auto join_ways = [&]<int ways>(simd::Constant<ways>) { join<ways>(y.data, x, columns); };
    if (y.stride == rows && columns >= lanes && with_constant<2, 3, 4>(rows, join_ways)) return;
    if (rows <= few && y.stride == rows && columns >= run_length) return interleave(y.data, x, rows, columns);
    // A tall tile reads a whole block of each row, which in a narrow matrix runs on into the next rows.
    std::int64_t tall = columns >= side ? rows : x.stride == columns ? rows - ceil_div(side, columns) : 0;
    if (tall < lanes || (lanes > side && tall % lanes <= side)) tall = std::max<std::int64_t>(tall, 0) / lanes * lanes;
    if (tall > 0) by_tall_tiles(y, x, tall, columns);
    if (tall < rows) by_flat_tiles(y, x, {tall, rows}, columns);
  }

 private:
  using Vector = simd::Vec<Raw>;
  static constexpr int lanes = simd::lanes<Raw>;
  static constexpr int side = simd::block_lanes<Raw>;
  static constexpr int few = 7;
  static constexpr int run_length = 2 * lanes;

  template <int size>
  static constexpr int rounds = std::countr_zero(unsigned{size});

  /// Each block of the vectors holds a square, which `rounds<side>` of these transpose.
  LATHE_INLINE static void zip_halves(simd::Array<Vector, side>& v) {
    const auto old = v;
    simd::unroll<side / 2>([&](int i) {
      const auto zipped = simd::zip_blocks(old[i], old[i + side / 2]);
      v[2 * i] = zipped[0];
      v[2 * i + 1] = zipped[1];
    });
  }

  /// The squares of a tile lie under one another, so it is stored in whole vectors. The last tiles overlap others.
  LATHE_KERNEL static void by_tall_tiles(Strided<Raw> y, Strided<const Raw> x, std::int64_t rows,
                                         std::int64_t columns) {
    const auto tile = [&](std::int64_t row, std::int64_t column) LATHE_INLINE_BODY {
      simd::Array<Vector, side> v;
      simd::unroll<side>([&](int i) { v[i] = simd::load_blocks(x[row + i] + column, side * x.stride); });
      simd::unroll<rounds<side>>([&](int /*round*/) { zip_halves(v); });
      simd::unroll<side>([&](int i) {
        if (i < columns) simd::store_bits(y[column + i] + row, v[i]);
      });
    };
    // Whole cache lines of `y` are written at a time.
    constexpr int height = 128 / sizeof(Raw);
    for (std::int64_t top = 0; top < rows; top += height) {
      const std::int64_t bottom = std::min(top + height, rows);
      for (std::int64_t column = 0; column < columns; column += side) {
        for (std::int64_t row = top; row < bottom; row += lanes) {
          tile(std::min(row, rows - lanes), std::min(column, std::max<std::int64_t>(columns - side, 0)));
        }
      }
    }
  }

  /// The squares lie side by side, and are stored a block at a time. A tile may have fewer rows and columns.
  LATHE_KERNEL static void by_flat_tiles(Strided<Raw> y, Strided<const Raw> x, Range rows, std::int64_t columns) {
    const std::int64_t height = std::min<std::int64_t>(rows.end, side);
    // So many rows of `y` can take a whole block, if need be by spilling into rows that are written later.
    const std::int64_t roomy = height == side ? columns : y.stride == height ? columns - ceil_div(side, height) : 0;
    for (std::int64_t next = rows.begin; next < rows.end; next += side) {
      const std::int64_t row = std::min(next, rows.end - height);
      for (std::int64_t column = 0; column < columns; column += lanes) {
        const int width = static_cast<int>(std::min<std::int64_t>(columns - column, lanes));
        simd::Array<Vector, side> v;
        const Raw* next_row = x[row] + column;
        simd::unroll<side>([&](int i) {
          v[i] = simd::has_masks ? simd::load<Raw>(next_row, width) : simd::load_up_to<Raw>(next_row, width);
          next_row += i + 1 < height ? x.stride : 0;
        });
        for (int round = 0; round < rounds<side>; ++round) {
          keep_rolled();
          zip_halves(v);
        }
        Buffer<Raw, side * lanes> turned;
        simd::unroll<side>([&](int i) { simd::store_bits(turned.data() + i * lanes, v[i]); });
        for (int first = 0; first < width; first += side) {
          keep_rolled();
          const Strided<Raw> to = y.from(column + first, row);
          const Strided<const Raw> from{turned.data() + first, lanes};
          if (column + first + side <= roomy) {
            simd::unroll<side>([&](int i) { std::memcpy(to[i], from[i], simd::block_bytes); });
          } else {
            copy_rows(to, from, std::min(side, width - first), height);
          }
        }
      }
    }
  }

  /// Such as RGB pixels to three planes.
  template <int ways>
  LATHE_KERNEL static void split(Strided<Raw> y, const Raw* x, std::int64_t rows) {
    for (std::int64_t next = 0; next < rows; next += lanes) {
      const std::int64_t row = std::min(next, rows - lanes);
      simd::Array<Raw*, ways> runs;
      simd::unroll<ways>([&](int k) { runs[k] = y[k] + row; });
      simd::deinterleave(runs, x + ways * row, simd::Whole{});
    }
  }

  template <int ways>
  LATHE_KERNEL static void join(Raw* y, Strided<const Raw> x, std::int64_t columns) {
    for (std::int64_t next = 0; next < columns; next += lanes) {
      const std::int64_t column = std::min(next, columns - lanes);
      simd::Array<const Raw*, ways> runs;
      simd::unroll<ways>([&](int k) { runs[k] = x[k] + column; });
      simd::interleave(y + ways * column, runs, simd::Whole{});
    }
  }

  LATHE_KERNEL static void interleave(Raw* y, Strided<const Raw> x, std::int64_t rows, std::int64_t columns) {
    simd::Array<Buffer<Raw, few * run_length>, 2> spare;
    for (std::int64_t next = 0; next < columns; next += run_length) {
      const std::int64_t column = std::min(next, columns - run_length);
      Strided<const Raw> from = x.from(0, column);
      for (int round = 1; round <= rounds<run_length>; ++round) {
        Raw* const to = round == rounds<run_length> ? y + column * rows : spare[round % 2].data();
        for (std::int64_t i = 0; i < rows; ++i) {
          const auto halves = simd::unzip(simd::load<Raw>(from[i]), simd::load<Raw>(from[i] + lanes));
          simd::store(to + i * lanes, halves[0]);
          simd::store(to + (rows + i) * lanes, halves[1]);
        }
        from = {to, run_length};
      }
    }
  }
};

/// y[column][row] = x[row][column]. The two do not overlap.
template <class Element>
void transpose_matrix(Strided<Element> y, Strided<const std::type_identity_t<Element>> x, std::int64_t rows,
                      std::int64_t columns) {
  using Raw = simd::Bits<Element>;
  const Strided<Raw> to{as_bits(y.data), y.stride};
  const Strided<const Raw> from{as_bits(x.data), x.stride};
  if ((rows == 1 && y.stride == 1) || (columns == 1 && x.stride == 1)) return copy_rows(to, from, 1, rows * columns);
  if (rows == 1) return copy_rows(to, {from.data, 1}, columns, 1);
  if (columns == 1) return copy_rows<Raw>({to.data, 1}, from, rows, 1);
  Transposer<Raw>::run(to, from, rows, columns);
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu

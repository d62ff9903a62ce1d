// Transposes of matrices of any size whose elements have 1, 2 or 4 bytes.
//
// All rest on the perfect shuffle. Zipping the two halves of N elements takes index i to 2i mod (N - 1), so log2(R)
// zips transpose a dense matrix of R rows, whatever its number of columns, and as many unzips take it back.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

#include "lathe/cpu/kernels/base/rows.hpp"
#include "lathe/cpu/kernels/base/with_constant.hpp"
#include "lathe/simd/interleave.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class Raw>
class Transposer {
 public:
  /// y[column][row] = x[row][column]
  static void run(Strided<Raw> y, Strided<const Raw> x, std::int64_t rows, std::int64_t columns) {
    if (rows >= tile_rows && columns >= tile_columns) return by_tiles(y, x, rows, columns);
    const auto by_ways = [&]<int ways>(simd::Constant<ways>) { split<ways>(y, x.data, rows); };
    if (x.stride == columns && rows >= lanes && with_constant<2, 3, 4>(columns, by_ways)) return;
    const auto join_ways = [&]<int ways>(simd::Constant<ways>) { join<ways>(y.data, x, columns); };
    if (y.stride == rows && columns >= lanes && with_constant<2, 3, 4>(rows, join_ways)) return;
    if (columns <= few && x.stride == columns && rows >= run_length) return deinterleave(y, x.data, rows, columns);
    if (rows <= few && y.stride == rows && columns >= run_length) return interleave(y.data, x, rows, columns);
    by_padded_tiles(y, x, rows, columns);
  }

 private:
  using Vector = simd::Vec<Raw>;
  static constexpr int lanes = simd::lanes<Raw>;
  static constexpr int tile_rows = lanes;
  static constexpr int tile_columns = simd::block_lanes<Raw>;
  static constexpr int few = 7;
  static constexpr int run_length = 2 * lanes;

  template <int size>
  static constexpr int rounds = std::countr_zero(unsigned{size});

  /// One square for each block of a vector. The last tiles overlap their neighbours.
  LATHE_KERNEL static void by_tiles(Strided<Raw> y, Strided<const Raw> x, std::int64_t rows, std::int64_t columns) {
    const auto tile = [&](std::int64_t row, std::int64_t column) LATHE_INLINE_BODY {
      simd::Array<Vector, tile_columns> v;
      simd::unroll<tile_columns>(
          [&](int i) { v[i] = simd::load_blocks(x[row + i] + column, tile_columns * x.stride); });
      simd::unroll<rounds<tile_columns>>([&](int /*round*/) {
        const auto old = v;
        simd::unroll<tile_columns / 2>([&](int i) {
          const auto zipped = simd::zip_blocks(old[i], old[i + tile_columns / 2]);
          v[2 * i] = zipped[0];
          v[2 * i + 1] = zipped[1];
        });
      });
      simd::unroll<tile_columns>([&](int i) { simd::store_bits(y[column + i] + row, v[i]); });
    };
    // Whole cache lines of `y` are written at a time.
    constexpr int height = 128 / sizeof(Raw);
    for (std::int64_t top = 0; top < rows; top += height) {
      const std::int64_t bottom = std::min(top + height, rows);
      for (std::int64_t column = 0; column < columns; column += tile_columns) {
        for (std::int64_t row = top; row < bottom; row += tile_rows) {
          tile(std::min(row, rows - tile_rows), std::min(column, columns - tile_columns));
        }
      }
    }
  }

  static void by_padded_tiles(Strided<Raw> y, Strided<const Raw> x, std::int64_t rows, std::int64_t columns) {
    Buffer<Raw, lanes * lanes> before{};
    Buffer<Raw, lanes * lanes> after;
    for (std::int64_t row = 0; row < rows; row += lanes) {
      for (std::int64_t column = 0; column < columns; column += lanes) {
        const std::int64_t height = std::min<std::int64_t>(rows - row, lanes);
        const std::int64_t width = std::min<std::int64_t>(columns - column, lanes);
        Strided<const Raw> source = x.from(row, column);
        if (height < tile_rows || width < tile_columns) {
          copy_rows<Raw>({before.data(), lanes}, source, height, width);
          source = {before.data(), lanes};
        }
        by_tiles({after.data(), lanes}, source, tile_rows, std::max<std::int64_t>(width, tile_columns));
        copy_rows(y.from(column, row), {after.data(), lanes}, width, height);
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

  LATHE_KERNEL static void deinterleave(Strided<Raw> y, const Raw* x, std::int64_t rows, std::int64_t columns) {
    simd::Array<Buffer<Raw, few * run_length>, 2> spare;
    for (std::int64_t next = 0; next < rows; next += run_length) {
      const std::int64_t row = std::min(next, rows - run_length);
      const Raw* from = x + row * columns;
      for (int round = 1; round <= rounds<run_length>; ++round) {
        const Strided<Raw> to =
            round == rounds<run_length> ? y.from(0, row) : Strided<Raw>{spare[round % 2].data(), run_length};
        for (std::int64_t i = 0; i < columns; ++i) {
          const auto zipped =
              simd::zip(simd::load<Raw>(from + i * lanes), simd::load<Raw>(from + (columns + i) * lanes));
          simd::store(to[i], zipped[0]);
          simd::store(to[i] + lanes, zipped[1]);
        }
        from = to.data;
      }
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

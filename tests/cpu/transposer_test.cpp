// The kernel under every transpose and change of layout, at each size near the edges of its tiles.
#include <cstdint>
#include <vector>

#include "harness/catch.hpp"
#include "lathe/cpu/kernels/base/transpose.hpp"

namespace lathe::test {

TEMPLATE_TEST_CASE("A matrix of any size is transposed, and the gaps between its rows stay", "", std::uint8_t,
                   std::uint16_t, std::uint32_t) {
  using Elements = std::vector<TestType>;
  std::vector<std::int64_t> sizes{31, 32, 33, 56, 63, 64, 65, 66, 80, 81, 131};
  for (std::int64_t size = 1; size <= 21; ++size) sizes.push_back(size);

  const auto is_right = [](std::int64_t rows, std::int64_t columns, std::int64_t x_stride, std::int64_t y_stride) {
    Elements x(static_cast<std::size_t>((rows - 1) * x_stride + columns));
    for (std::size_t i = 0; i < x.size(); ++i) x[i] = static_cast<TestType>(i % 251 + 1);
    Elements y(static_cast<std::size_t>((columns - 1) * y_stride + rows));
    Elements expected = y;
    for (std::int64_t i = 0; i < rows * columns; ++i) {
      const std::int64_t row = i / columns;
      const std::int64_t column = i % columns;
      expected[static_cast<std::size_t>(column * y_stride + row)] =
          x[static_cast<std::size_t>(row * x_stride + column)];
    }
    detail::cpu::transpose_matrix<TestType>({y.data(), y_stride}, {x.data(), x_stride}, rows, columns);
    return y == expected;
  };
  for (const std::int64_t rows : sizes) {
    for (const std::int64_t columns : sizes) {
      for (int gaps = 0; gaps < 4; ++gaps) {
        CAPTURE(rows, columns, gaps);
        REQUIRE(is_right(rows, columns, columns + gaps % 2, rows + gaps / 2));
      }
    }
  }
}

}  // namespace lathe::test

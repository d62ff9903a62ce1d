// The inner loops of every pool: each output combines the inputs at a list of offsets.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "lathe/cpu/kernels/base/rows.hpp"
#include "lathe/cpu/kernels/base/with_constant.hpp"
#include "lathe/cpu/kernels/reduce/reducers.hpp"
#include "lathe/simd/blocks.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

/// Taken two at a time, so many terms see 30 roundings at most, and both passes of a separable pool stay under 64.
inline constexpr int most_pool_taps = 59;

/// The offsets of a window's cells from its first.
using TapSpan = std::span<const std::int64_t>;

class TapOffsets {
 public:
  TapOffsets() = default;

  [[gnu::noinline]] TapOffsets(std::int64_t rows, std::int64_t row_stride, std::int64_t columns = 1,
                               std::int64_t column_stride = 0) {
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t column = 0; column < columns; ++column) {
        keep_rolled();
        add(row * row_stride + column * column_stride);
      }
    }
  }

  void add(std::int64_t offset) { offsets_[count_++] = offset; }
  operator TapSpan() const { return {offsets_.values, static_cast<std::size_t>(count_)}; }

 private:
  int count_ = 0;
  simd::Array<std::int64_t, most_pool_taps> offsets_;
};

/// The `finish` of a pass that only stores what it has combined.
struct StoreLanes {
  LATHE_INLINE void operator()(auto* y, auto v, auto count) const { simd::store(y, v, count); }
};

/// Finishes a vector for each row of `y`. A finish whose `quick` form is not exact takes them all in one call, as a
/// call for each would save and restore those that wait.
template <class Finish, class Out, class Vector, int rows>
LATHE_INLINE void finish_rows(const Finish& finish, Strided<Out> y, const simd::Array<Vector, rows>& v, auto count) {
  if constexpr (rows > 1 && requires { finish.quick; }) {
    if (const auto quick = finish.quick; quick.exact()) [[likely]] {
      return simd::unroll<rows>([&](int i) { quick(y[i], v[i], count); });
    }
    simd::Array<Vector, rows> waiting;
    simd::unroll<rows>([&](int i) { simd::store_bits(&waiting[i], v[i]); });
    finish.slowly(y, &waiting[0], rows, count);
  } else {
    simd::unroll<rows>([&](int i) { finish(y[i], v[i], count); });
  }
}

/// Calls `use(results)` for `count` vectors of windows, `step` apart, which `load(address, i)` reads. gcc would
/// keep a returned array in memory.
template <class Op, int count, class Load, class Use>
LATHE_INLINE void combine_taps(const typename Op::Element* origin, std::int64_t step, TapSpan taps, const Load& load,
                               const Use& use) {
  simd::Array<simd::Vec<typename Op::Lane>, count> v;
  const auto at = [&](std::size_t tap, int i) { return load(origin + taps[tap] + i * step, i); };
  simd::unroll<count>([&](int i) { v[i] = at(0, i); });
  std::size_t tap = 1;
  for (; tap + 1 < taps.size(); tap += 2) {
    keep_rolled();
    simd::unroll<count>([&](int i) { v[i] = Op::combine(v[i], at(tap, i), at(tap + 1, i)); });
  }
  if (tap < taps.size()) simd::unroll<count>([&](int i) { v[i] = Op::combine(v[i], at(tap, i)); });
  use(v);
}

/// One vector's worth of each row, four rows side by side. `count` is that of the elements to store.
template <class Op, class Out, class Load, class Finish>
LATHE_INLINE void pool_strip(Strided<Out> y, Strided<const typename Op::Element> x, TapSpan taps, std::int64_t rows,
                             const Load& load, auto count, const Finish& finish) {
  std::int64_t row = 0;
  const auto store = [&](const auto& v) LATHE_INLINE_BODY { finish_rows(finish, y.from(row, 0), v, count); };
  for (; row + 4 <= rows; row += 4) {
    combine_taps<Op, 4>(x[row], x.stride, taps, load, store);
  }
  for (; row < rows; ++row) combine_taps<Op, 1>(x[row], 0, taps, load, store);
}

/// y[row][i] = finish(x[row][i + tap] combined over the taps), for rows of at least a vector.
///
/// `finish(y, vector, count)` stores a vector.
template <class Op, class Out, class Finish>
LATHE_KERNEL void pool_wide(Strided<Out> y, Strided<const typename Op::Element> x, TapSpan taps, std::int64_t rows,
                            std::int64_t width, const Finish finish) {
  constexpr int lanes = Op::width;
  constexpr int block = simd::registers / 4;
  const auto load = [](const auto* source, int /*i*/) { return Op::load(source); };
  const std::int64_t blocked = width - width % (block * lanes);
  const std::int64_t band = width == lanes ? rows : 4;
  for (std::int64_t top = 0; top < rows; top += band) {
    const std::int64_t bottom = std::min(top + band, rows);
    for (std::int64_t row = top; blocked > 0 && row < bottom; ++row) {
      for (std::int64_t column = 0; column < blocked; column += block * lanes) {
        combine_taps<Op, block>(x[row] + column, lanes, taps, load, [&](const auto& v) LATHE_INLINE_BODY {
          finish_rows(finish, Strided<Out>{y[row] + column, lanes}, v, simd::Whole{});
        });
      }
    }
    for (std::int64_t next = blocked; next < width; next += lanes) {
      const std::int64_t column = std::min(next, width - lanes);  // The last vector overlaps the one before it.
      pool_strip<Op>(y.from(top, column), x.from(top, column), taps, bottom - top, load, simd::Whole{}, finish);
    }
  }
}

/// The same for the usual numbers of taps, whose offsets then stay in registers.
template <class Op, int count, class Out, class Finish>
LATHE_KERNEL void pool_unrolled(Strided<Out> y, Strided<const typename Op::Element> x, TapSpan taps, std::int64_t rows,
                                std::int64_t width, const Finish finish) {
  constexpr int lanes = Op::width;
  simd::Array<std::int64_t, count> offsets;
  simd::unroll<count>([&](int tap) { offsets[tap] = taps[static_cast<std::size_t>(tap)]; });
  const auto pool = [&](Out* to, const typename Op::Element* origin) LATHE_INLINE_BODY {
    const auto at = [&](int tap) { return Op::load(origin + offsets[tap]); };
    const auto three = [&](int tap) { return Op::combine(at(tap), at(tap + 1), at(tap + 2)); };
    if constexpr (count == 9) {
      finish(to, Op::combine(three(0), three(3), three(6)), simd::Whole{});  // In the order of `pool_stacked`.
    } else {
      auto v = count % 2 == 0 ? Op::combine(at(0), at(count - 1)) : at(0);
      simd::unroll<(count - 1) / 2>([&](int pair) { v = Op::combine(v, at(2 * pair + 1), at(2 * pair + 2)); });
      finish(to, v, simd::Whole{});
    }
  };
  // Rows of one vector are a single loop.
  const std::int64_t paired = width - width % (2 * lanes);
  const std::int64_t band = width == lanes ? rows : 1;
  for (std::int64_t top = 0; top < rows; top += band) {
    for (std::int64_t column = 0; column < paired; column += 2 * lanes)
      simd::unroll<2>([&](int i) { pool(y[top] + column + i * lanes, x[top] + column + i * lanes); });
    for (std::int64_t next = paired; next < width; next += lanes) {
      const std::int64_t column = std::min(next, width - lanes);
      for (std::int64_t row = top; row < top + band; ++row) pool(y[row] + column, x[row] + column);
    }
  }
}

inline constexpr int stacked_rows = simd::registers == 32 && simd::vector_bytes == 16 ? 5 : 3;

/// The same for `stacked_rows` rows of 3x3 windows, each a row below the one before, which share their rows' results.
template <class Op, class Out, class Finish>
LATHE_KERNEL void pool_stacked(Strided<Out> y, Strided<const typename Op::Element> x, TapSpan taps, std::int64_t width,
                               const Finish finish) {
  const std::int64_t second = taps[1];
  const std::int64_t third = taps[2];
  for (std::int64_t next = 0; next < width; next += Op::width) {
    const std::int64_t column = std::min(next, width - Op::width);
    simd::Array<simd::Vec<typename Op::Lane>, stacked_rows + 2> v;
    simd::unroll<stacked_rows + 2>([&](int row) {
      const auto* const first = x[row] + column;
      v[row] = Op::combine(Op::load(first), Op::load(first + second), Op::load(first + third));
    });
    simd::Array<simd::Vec<typename Op::Lane>, stacked_rows> results;
    simd::unroll<stacked_rows>([&](int row) { results[row] = Op::combine(v[row], v[row + 1], v[row + 2]); });
    finish_rows(finish, y.from(0, column), results, simd::Whole{});
  }
}

/// The same for rows of less than a vector, past which nothing may be read.
template <class Op, class Out, class Finish>
LATHE_KERNEL void pool_narrow(Strided<Out> y, Strided<const typename Op::Element> x, TapSpan taps, std::int64_t rows,
                              int width, const Finish finish) {
  width = std::clamp(width, 1, Op::width - 1);  // For gcc, which would warn of sizes that never come.
  const auto load = [&](const auto* source, int /*i*/) { return load_part(Op{}, source, width); };
  for (std::int64_t row = 0; row < rows; ++row) {
    if constexpr (Op::rounds) {
      combine_taps<Op, 1>(x[row], 0, taps, load, [&](const auto& v) { finish(y[row], v[0], width); });
    } else {
      // The order does not matter, and a partial load is much code.
      auto v = Op::identity();
      for (const std::int64_t tap : taps) {
        keep_rolled();
        v = Op::combine(v, load(x[row] + tap, 0));
      }
      finish(y[row], v, width);
    }
  }
}

/// The same if a whole vector may be read from any element.
template <class Op, class Out, class Finish>
void pool_padded(Strided<Out> y, Strided<const typename Op::Element> x, TapSpan taps, std::int64_t rows,
                 std::int64_t width, const Finish& finish) {
  // If the rows follow one another, each overwrites what the one before it spilled. The last ones go through a buffer.
  std::int64_t row = y.stride == width ? std::max<std::int64_t>(rows - (Op::width - 1) / width, 0) : 0;
  pool_wide<Op>(y, x, taps, row, Op::width, finish);
  constexpr int batch = 64;
  Buffer<Out, batch * Op::width> results;
  for (; row < rows; row += batch) {
    const std::int64_t count = std::min<std::int64_t>(rows - row, batch);
    pool_wide<Op, Out>({results.data(), Op::width}, x.from(row, 0), taps, count, Op::width, finish);
    copy_rows<Out>(y.from(row, 0), {results.data(), Op::width}, count, width);
  }
}

/// The same for rows of one element, such as the edge of a plane.
template <class Op, class Finish>
LATHE_KERNEL void pool_column(Strided<typename Op::Element> y, Strided<const typename Op::Element> x, TapSpan taps,
                              std::int64_t rows, const Finish finish) {
  pool_strip<Op>(y, x, taps, rows, [](const auto* source, int /*i*/) { return load_part(Op{}, source, 1); }, 1, finish);
}

/// For windows of `size` 2 or 3 with the stride 2, along rows of at least a vector. `taps` are those of one column.
/// Each column is combined once, and only then do lanes move.
template <class Op, int size, class Finish>
LATHE_KERNEL void pool_halving(Strided<typename Op::Element> y, Strided<const typename Op::Element> x, TapSpan taps,
                               std::int64_t rows, std::int64_t width, const Finish finish) {
  using Vector = simd::Vec<typename Op::Lane>;
  constexpr int lanes = Op::width;
  const auto pool = [&]<int count>(simd::Constant<count>, std::int64_t row, std::int64_t column) {
    const auto* const origin = x[row] + 2 * column;
    const auto store = [&](int i, Vector v) { finish(y[row] + column + i * lanes, v, simd::Whole{}); };
    // A window of 3 ends on one more element.
    const auto load = [](const auto* source, int i) {
      return i < 2 * count ? Op::load(source) : load_part(Op{}, source, 1);
    };
    combine_taps<Op, 2 * count + size - 2>(origin, lanes, taps, load, [&](const auto& v) LATHE_INLINE_BODY {
      simd::unroll<count>([&](int i) {
        if constexpr (size == 2) {
          store(i, simd::pairwise(v[2 * i], v[2 * i + 1], typename Op::Algebra{}));
        } else {
          const auto halves = simd::unzip(v[2 * i], v[2 * i + 1]);
          store(i, Op::combine(halves[0], halves[1], simd::slide(halves[0], v[2 * i + 2])));
        }
      });
    });
  };
  for (std::int64_t row = 0; row < rows; ++row) {
    std::int64_t column = 0;
    for (; column + 2 * lanes <= width; column += 2 * lanes) pool(simd::Constant<2>{}, row, column);
    for (; column < width; column += lanes) pool(simd::Constant<1>{}, row, std::min(column, width - lanes));
  }
}

/// Chooses among the kernels above, for rows that may follow one another so closely as to be one. Windows with any of
/// the `usual` numbers of taps are unrolled, if their finish is quick.
template <class Op, bool padded, class Out, int... usual, class Finish>
void pool_rows(Strided<Out> y, Strided<const typename Op::Element> x, TapSpan taps, std::int64_t rows,
               std::int64_t width, const Finish& finish) {
  if constexpr (((usual == 9) || ...)) {
    const auto one_row_down = [&](std::int64_t upper, std::int64_t lower) { return lower == upper + x.stride; };
    if (width >= Op::width && taps.size() == 9 &&
        std::equal(taps.begin(), taps.end() - 3, taps.begin() + 3, one_row_down)) {
      for (; rows >= stacked_rows; rows -= stacked_rows) {
        pool_stacked<Op>(y, x, taps, width, finish);
        if (rows == stacked_rows) return;
        y = y.from(stacked_rows, 0);
        x = x.from(stacked_rows, 0);
      }
    }
  }
  if (x.stride == width && y.stride == width) width *= std::exchange(rows, 1);
  if constexpr (padded) {
    if (width < Op::width) return pool_padded<Op>(y, x, taps, rows, width, finish);
  } else {
    if (width < Op::width) return pool_narrow<Op>(y, x, taps, rows, static_cast<int>(width), finish);
  }
  const auto unrolled = [&]([[maybe_unused]] const auto& form) {
    return with_constant<usual...>(std::ssize(taps), [&]<int count>(simd::Constant<count>) {
      pool_unrolled<Op, count>(y, x, taps, rows, width, form);
    });
  };
  if constexpr (requires { finish.quick; }) {
    if (finish.quick.exact() && unrolled(finish.quick)) return;
  } else {
    if (unrolled(finish)) return;
  }
  pool_wide<Op>(y, x, taps, rows, width, finish);
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu

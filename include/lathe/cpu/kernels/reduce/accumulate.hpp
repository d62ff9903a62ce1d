// The two inner loops of every reduction. Both combine their results into an array of totals, which is padded to whole
// vectors.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

#include "lathe/core/shape.hpp"
#include "lathe/cpu/kernels/base/rows.hpp"
#include "lathe/cpu/kernels/reduce/reducers.hpp"
#include "lathe/simd/blocks.hpp"

namespace lathe::detail::inline LATHE_ISA::cpu {

template <class Op>
LATHE_INLINE void merge_into(typename Op::Total* totals, simd::Vec<typename Op::Lane> v) {
  using Total = typename Op::Total;
  const auto merge = [](Total* to, simd::Vec<Total> part) {
    simd::store(to, Merger<Op, Total>::combine(simd::load<Total>(to), part));
  };
  if constexpr (sizeof(Total) == sizeof(typename Op::Lane)) {
    merge(totals, v);
  } else {
    const auto halves = simd::widen(v);
    merge(totals, halves[0]);
    merge(totals + simd::lanes<Total>, halves[1]);
  }
}

/// totals[column] takes x[row][column] for every row. If `x` is `padded`, a whole vector may be read from the start of
/// each row.
template <class Op>
LATHE_KERNEL void accumulate_columns(const Op op, typename Op::Total* totals, Strided<const typename Op::Element> x,
                                     std::int64_t rows, std::int64_t columns, bool padded = false) {
  constexpr int width = Op::width;
  const auto down = [&]<int vectors>(simd::Constant<vectors>, std::int64_t column, const auto& load,
                                     const auto& keep) LATHE_INLINE_BODY {
    const auto at = [&](std::int64_t row, int i) { return load(x[row] + column + i * width); };
    simd::Array<simd::Vec<typename Op::Lane>, vectors> v;
    simd::unroll<vectors>([&](int i) { v[i] = at(0, i); });
    std::int64_t row = 1;
    for (; row + 1 < rows; row += 2) {
      keep_rolled();
      simd::unroll<vectors>([&](int i) { v[i] = op.combine(v[i], at(row, i), at(row + 1, i)); });
    }
    if (row < rows) simd::unroll<vectors>([&](int i) { v[i] = op.combine(v[i], at(row, i)); });
    simd::unroll<vectors>([&](int i) { merge_into<Op>(totals + column + i * width, keep(v[i])); });
  };
  const auto whole = [&](const auto* source) { return op.load(source); };

  std::int64_t column = 0;
  const auto blocks_of = [&]<int vectors>(simd::Constant<vectors> size) {
    for (; column + vectors * width <= columns; column += vectors * width) down(size, column, whole, std::identity{});
  };
  blocks_of(simd::Constant<8>{});
  blocks_of(simd::Constant<2>{});

  for (; column < columns; column += width) {
    // The last vector overlaps the one before it, if there is one.
    const auto count = static_cast<int>(std::min<std::int64_t>(columns - column, width));
    const auto mask = column > 0 ? ElementMask<Op>::last(count) : ElementMask<Op>::first(count);
    if (padded || columns >= width) {
      down(simd::Constant<1>{}, std::max<std::int64_t>(column + count - width, 0), whole, mask);
    } else if constexpr (Op::rounds) {
      down(simd::Constant<1>{}, 0, [&](const auto* source) { return load_part(op, source, count); }, mask);
    } else {
      // The order does not matter, and a partial load is much code.
      auto v = op.identity();
      for (std::int64_t row = 0; row < rows; ++row) {
        keep_rolled();
        v = op.combine(v, load_part(op, x[row], count));
      }
      merge_into<Op>(totals, mask(v));
    }
  }
}

/// Reduces each of four rows to a quarter of a vector. With up to 256 vectors a row, no float takes more than 28
/// roundings.
template <class Op>
LATHE_INLINE auto reduce_four_rows(const Op& op, const simd::Array<const typename Op::Element*, 4>& rows,
                                   std::int64_t length, const ElementMask<Op>& tail) {
  using Vector = simd::Vec<typename Op::Lane>;
  constexpr int width = Op::width;
  constexpr std::int64_t serial = 32 * std::int64_t{width};
  const std::int64_t body = (length - 1) / width * width;
  const auto pairwise = [](Vector a, Vector b) { return simd::pairwise(a, b, typename Op::Algebra{}); };
  const auto reduce = [&](std::int64_t column, std::int64_t end, const auto& initial) {
    simd::Array<Vector, 4> v;
    simd::unroll<4>([&](int i) { v[i] = initial(rows[i]); });
    for (; column + width < end; column += 2 * width) {
      simd::unroll<4>(
          [&](int i) { v[i] = op.combine(v[i], op.load(rows[i] + column), op.load(rows[i] + column + width)); });
    }
    if (column < end) simd::unroll<4>([&](int i) { v[i] = op.combine(v[i], op.load(rows[i] + column)); });
    return pairwise(pairwise(v[0], v[1]), pairwise(v[2], v[3]));
  };
  const std::int64_t last_chunk = body - body % serial;
  Vector total = op.identity();
  for (std::int64_t first = 0; Op::rounds && first < last_chunk; first += serial) {
    total = op.combine(total, reduce(first, first + serial, [&](const auto* /*row*/) { return op.identity(); }));
  }
  const std::int64_t last = std::max<std::int64_t>(length - width, 0);
  return op.combine(
      total, reduce(Op::rounds ? last_chunk : 0, body, [&](const auto* row) { return tail.load(op, row + last); }));
}

/// totals[row] takes x[row][column] for every column. The lanes of as many rows as a vector has are combined together,
/// pair by pair, which costs each row one shuffle.
template <class Op>
LATHE_KERNEL void accumulate_rows(const Op op, typename Op::Total* totals, Strided<const typename Op::Element> x,
                                  std::int64_t rows, std::int64_t length) {
  using Element = typename Op::Element;
  using Vector = simd::Vec<typename Op::Lane>;
  constexpr int width = Op::width;
  constexpr int quads = simd::lanes<typename Op::Lane> / 4;
  const auto pairwise = [](Vector a, Vector b) { return simd::pairwise(a, b, typename Op::Algebra{}); };
  const auto rest = static_cast<int>((length - 1) % width + 1);
  const auto tail = length < width ? ElementMask<Op>::first(rest) : ElementMask<Op>::last(rest);

  // A row shorter than a vector is read together with what follows it, as far as those are rows of this call too.
  const bool joined = x.stride == length;
  const std::int64_t readable = length >= width ? rows : joined ? rows + 1 - ceil_div(width, length) : 0;
  simd::Array<simd::Array<std::uint8_t, simd::vector_bytes>, 4> copies;

  const auto merge_quads = [&](std::int64_t first, simd::Array<Vector, quads>& v) {
    for (int count = quads / 2; count > 1; count /= 2) {
      for (int i = 0; i < count; ++i) v[i] = pairwise(v[2 * i], v[2 * i + 1]);
    }
    merge_into<Op>(totals + first, quads > 1 ? pairwise(v[0], v[quads > 1 ? 1 : 0]) : v[0]);
  };

  std::int64_t first = 0;
  for (; length <= width && first + 4 * quads <= readable; first += 4 * quads) {
    simd::Array<Vector, quads> v;
    simd::unroll<quads>([&](int quad) {
      const auto row = [&](int i) { return tail.load(op, x[first + 4 * quad + i]); };
      v[quad] = pairwise(pairwise(row(0), row(1)), pairwise(row(2), row(3)));
    });
    merge_quads(first, v);
  }
  for (; first < rows; first += 4 * quads) {
    simd::Array<Vector, quads> v;
    for (int quad = 0; quad < quads; ++quad) {
      const std::int64_t row = first + 4 * quad;
      simd::Array<const Element*, 4> four;
      if (row + 4 <= readable) [[likely]] {
        simd::unroll<4>([&](int i) { four[i] = x[row + i]; });
      } else if (row < rows) {
        simd::unroll<4>([&](int i) { four[i] = x[std::min(row + i, rows - 1)]; });
        for (int i = 0; i < 4 && length < width; ++i) {
          simd::store_bits(&copies[i], simd::load_prefix(x[std::min(row + i, rows - 1)], rest * int{sizeof(Element)}));
        }
        if (length < width) simd::unroll<4>([&](int i) { four[i] = reinterpret_cast<const Element*>(&copies[i]); });
      } else {
        v[quad] = op.identity();
        continue;
      }
      v[quad] = reduce_four_rows(op, four, length, tail);
    }
    merge_quads(first, v);
  }
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu

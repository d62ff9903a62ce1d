// The two inner loops of every reduction. Both combine their results into an array of totals, which is padded to whole
// vectors.
#pragma once

#include <algorithm>
#include <cstdint>

#include "lathe/cpu/kernels/reducers.hpp"
#include "lathe/cpu/kernels/rows.hpp"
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

/// totals[column] takes x[row][column] for every row.
template <class Op>
LATHE_KERNEL void accumulate_columns(const Op op, typename Op::Total* totals, Strided<const typename Op::Element> x,
                                     std::int64_t rows, std::int64_t columns) {
  constexpr int width = Op::width;
  const auto down = [&]<int vectors>(simd::Constant<vectors>, std::int64_t column, const auto& load) {
    const auto* row = x.data + column;
    simd::Array<simd::Vec<typename Op::Lane>, vectors> v;
    simd::unroll<vectors>([&](int i) { v[i] = load(row + i * width); });
    for (std::int64_t left = rows - 1; left > 0; --left) {
      row += x.stride;
      simd::unroll<vectors>([&](int i) { v[i] = op.combine(v[i], load(row + i * width)); });
    }
    return v;
  };
  const auto whole = [&](const auto* source) { return op.load(source); };

  std::int64_t column = 0;
  const auto blocks_of = [&]<int vectors>(simd::Constant<vectors> size) {
    for (; column + vectors * width <= columns; column += vectors * width) {
      const auto v = down(size, column, whole);
      simd::unroll<vectors>([&](int i) { merge_into<Op>(totals + column + i * width, v[i]); });
    }
  };
  blocks_of(simd::Constant<8>{});
  blocks_of(simd::Constant<2>{});
  blocks_of(simd::Constant<1>{});

  const auto rest = static_cast<int>(columns - column);
  if (rest == 0) return;
  if (column > 0) {
    const auto v = down(simd::Constant<1>{}, columns - width, whole);
    merge_into<Op>(totals + columns - width, ElementMask<Op>::last(rest)(v[0]));
  } else {
    const auto v = down(simd::Constant<1>{}, 0, [&](const auto* source) { return load_part(op, source, rest); });
    merge_into<Op>(totals, ElementMask<Op>::first(rest)(v[0]));
  }
}

/// Reduces each of four rows to a vector. With up to 256 vectors a row, no float takes more than 31 roundings.
template <class Op>
LATHE_INLINE auto reduce_four_rows(const Op& op, const simd::Array<const typename Op::Element*, 4>& rows,
                                   std::int64_t length, const ElementMask<Op>& tail) {
  constexpr int width = Op::width;
  constexpr std::int64_t serial = (Op::rounds ? 16 : 256) * width;
  const std::int64_t body = (length - 1) / width * width;
  simd::Array<simd::Vec<typename Op::Lane>, 4> totals;
  simd::unroll<4>([&](int i) { totals[i] = tail.load(op, rows[i] + std::max<std::int64_t>(length - width, 0)); });
  for (std::int64_t first = 0; first < body; first += serial) {
    decltype(totals) v;
    simd::unroll<4>([&](int i) { v[i] = op.load(rows[i] + first); });
    const std::int64_t end = std::min(first + serial, body);
    for (std::int64_t column = first + width; column < end; column += width) {
      simd::unroll<4>([&](int i) { v[i] = op.combine(v[i], op.load(rows[i] + column)); });
    }
    simd::unroll<4>([&](int i) { totals[i] = op.combine(totals[i], v[i]); });
  }
  return totals;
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

  for (std::int64_t first = 0; first < rows; first += 4 * quads) {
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
      const auto reduced = reduce_four_rows(op, four, length, tail);
      v[quad] = pairwise(pairwise(reduced[0], reduced[1]), pairwise(reduced[2], reduced[3]));
    }
    for (int count = quads / 2; count > 0; count /= 2) {
      for (int i = 0; i < count; ++i) v[i] = pairwise(v[2 * i], v[2 * i + 1]);
    }
    merge_into<Op>(totals + first, v[0]);
  }
}

}  // namespace lathe::detail::inline LATHE_ISA::cpu

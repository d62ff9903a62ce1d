// What the gathers and the scatters have in common. Each pairs the elements of a *list* with some of a *table*: an
// element's partner has its coordinates, but for those along the named axes, which come from a tensor of indices.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "lathe/core/concepts.hpp"
#include "lathe/core/strided_loops.hpp"

namespace lathe {

/// What an update does to its element.
enum class Scatter : std::uint8_t {
  replace,
  add,  ///< For floats and `S32`.
};

namespace detail {

enum class Indexer : std::uint8_t { gather, gather_nd, scatter, scatter_nd };

constexpr std::string_view name_of(Indexer indexer) {
  constexpr std::array<std::string_view, 4> names{"gather", "gather_nd", "scatter", "scatter_nd"};
  return names[static_cast<std::size_t>(indexer) % names.size()];
}

/// The parameters of any of them.
struct Indexing {
  Indexer indexer;
  Axes axes;
  Scatter kind = Scatter::replace;

  bool scatters() const { return indexer >= Indexer::scatter; }

  /// Whether the indices' channels are the coordinates of one place.
  bool by_coordinates() const { return indexer == Indexer::gather_nd || indexer == Indexer::scatter_nd; }

  /// The sizes of the indices, with each place counted once.
  Shape<NHWC> places(Shape<NHWC> indices) const {
    if (by_coordinates()) indices.c = 1;
    return indices;
  }
};

/// Along the other axes the indices broadcast, and so does a table that is only read.
LATHE_COMPACT inline Shape<NHWC> list_shape(Check& check, const Indexing& indexing, const Shape<NHWC>& table,
                                            const Shape<NHWC>& indices) {
  if (!check.axes(indexing.axes) || !check.sizes("input", table) || !check.sizes("indices", indices)) return {};
  Shape<NHWC> list = indexing.places(indices);
  std::int64_t named = 0;
  for (const Axis axis : NHWC::order) {
    if (indexing.axes.contains(axis)) {
      check.within("the size of an indexed axis", table[axis], 1);
      ++named;
      continue;
    }
    check.that(list[axis] == 1 || list[axis] == table[axis] || (table[axis] == 1 && !indexing.scatters()), "along ",
               name_of(axis), " the indices must have the size 1, or the input's ", table[axis], ", got ", list[axis]);
    if (list[axis] == 1) list[axis] = table[axis];
  }
  check.that(!indexing.by_coordinates() || indices.c == named, "indices must have a channel for each of the ", named,
             " axes, got ", indices.c);
  check.sizes(indexing.scatters() ? "updates" : "output", list);
  return list;
}

/// For each axis, the stray index that is greatest as an unsigned number, or 0: a choice that no order of work changes.
using StrayIndices = std::array<std::uint32_t, 4>;

LATHE_COMPACT inline void require_no_strays(Indexer indexer, const Shape<NHWC>& table, const StrayIndices& strays) {
  Check check(name_of(indexer));
  for (const Axis axis : NHWC::order) {
    const auto index = static_cast<std::int32_t>(strays[static_cast<std::size_t>(axis)]);
    check.that(index == 0, "an index along ", name_of(axis), " must be from ", -table[axis], " to ", table[axis] - 1,
               ", got ", index);
  }
  check.enforce();
}

/// Of indices in the host's memory.
LATHE_COMPACT inline void require_in_range(const Indexing& indexing, const Shape<NHWC>& table, const Operand& indices,
                                           const std::int32_t* first) {
  StridedLoops<1> loops;
  for (const Axis axis : indices.order) loops.push({indexing.places(indices.shape)[axis], {indices.strides[axis]}});
  const Loop<1> row = loops.pop();
  StrayIndices strays{};
  for (std::int64_t coordinate = 0; const Axis axis : NHWC::order) {
    if (!indexing.axes.contains(axis)) continue;
    const std::int64_t size = table[axis];
    std::uint32_t& stray = strays[static_cast<std::size_t>(axis)];
    for (std::int64_t k = 0; k < loops.count(); ++k) {
      const std::int32_t* const some = first + (loops[k][0] + coordinate * indices.strides.c);
      for (std::int64_t i = 0; i < row.size; ++i) {
        const std::int32_t index = some[i * row.strides[0]];
        if (index < -size || index >= size) stray = std::max(stray, static_cast<std::uint32_t>(index));
      }
    }
    ++coordinate;
  }
  require_no_strays(indexing.indexer, table, strays);
}

/// A call as nested loops. Their strides are the table's without the named axes, the indices' and the list's.
struct IndexedLoops {
  /// The innermost elements, which follow one another in the table and the list and share their indices.
  std::int64_t run = 1;
  StridedLoops<3> loops;
  /// In a scatter, so many iterations in a row may meet in one element. They come in the order n, h, w, c.
  std::int64_t serial = 1;

  LATHE_COMPACT IndexedLoops(const Indexing& indexing, const Operand& table, const Operand& indices,
                             const Operand& list) {
    const auto along = [&](Axis axis) -> Loop<3> {
      const bool moves = !indexing.axes.contains(axis) && table.shape[axis] > 1;
      return {list.shape[axis],
              {moves ? table.strides[axis] : 0, indexing.places(indices.shape)[axis] > 1 ? indices.strides[axis] : 0,
               list.strides[axis]}};
    };
    std::size_t outer = list.order.size();
    for (; outer > 0; --outer) {
      const Loop<3> loop = along(list.order[outer - 1]);
      if (loop.size > 1 && loop.strides != std::array<std::int64_t, 3>{run, 0, run}) break;
      run *= loop.size;
    }
    const Axes last = indexing.scatters() ? indexing.axes : Axes();
    for (std::size_t i = 0; i < outer; ++i) {
      if (!last.contains(list.order[i])) loops.push(along(list.order[i]));
    }
    for (const Axis axis : NHWC::order) {
      if (!last.contains(axis)) continue;
      loops.push(along(axis));
      serial *= list.shape[axis];
    }
  }
};

}  // namespace detail
}  // namespace lathe

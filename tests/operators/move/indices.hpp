// What the tests of gathers and scatters share.
#pragma once

#include <algorithm>

#include "harness/any_arguments.hpp"
#include "lathe/ops/indexed.hpp"

namespace lathe::test {

inline Array indices_of(const Case& t, const Sizes& shape, const Values& values) {
  return filled({Type::s32, t.format.order}, shape, values);
}

/// Sizes of indices that suit a table. `count(axis)` gives those of the named axes.
Sizes index_sizes(Random& random, const detail::Indexing& indexing, const Sizes& table, const auto& count) {
  const bool shared = random.chance(0.6);
  Sizes sizes;
  int64_t named = 0;
  for (const Axis axis : NHWC::order) {
    named += indexing.axes.contains(axis) ? 1 : 0;
    sizes[axis] = indexing.axes.contains(axis) ? count(axis) : shared || random.chance(0.5) ? 1 : table[axis];
  }
  if (indexing.by_coordinates()) sizes.c = named;
  return sizes;
}

/// In range and with repeats. Half of the lists have negative ones too.
inline Array draw_indices(Case& t, const detail::Indexing& indexing, const Sizes& table) {
  const auto count = [&](Axis axis) { return t.between(1, std::min<int64_t>(2 * table[axis], 40)); };
  Array indices({Type::s32, t.format.order}, index_sizes(t, indexing, table, count));
  std::vector<int64_t> sizes;
  for (const Axis axis : NHWC::order) {
    if (indexing.axes.contains(axis)) sizes.push_back(table[axis]);
  }
  const bool negative = t.chance(0.5);
  for (int64_t i = 0; i < indices.size(); ++i) {
    const int64_t size = sizes[static_cast<std::size_t>(i) % sizes.size()];
    indices.set(i, static_cast<double>(t.between(negative ? -size : 0, size - 1)));
  }
  return indices;
}

inline Axis draw_axis(Random& random) { return static_cast<Axis>(random.between(0, 3)); }

/// They may be the same one.
inline Axes draw_two_axes(Random& random) {
  const Axis first = draw_axis(random);
  return first | draw_axis(random);
}

/// Adds a trial's table and indices, which are mostly in range.
inline std::pair<Slot, Slot> table_and_indices(Trial& t, const detail::Indexing& indexing) {
  if (t.test.chance(0.9)) t.data = Data::few;
  Sizes shape = t.image();
  for (const Axis axis : NHWC::order) shape[axis] += indexing.axes.contains(axis) && t.test.chance(0.9) ? 2 : 0;
  const Slot x = t.input(t.format, shape);
  return {x, t.input({Type::s32, t.format.order},
                     index_sizes(t.test, indexing, shape, [&](Axis) { return t.test.between(1, 3); }))};
}

}  // namespace lathe::test

#pragma once

#include <cstdint>

#include "lathe/ops/indexed.hpp"
#include "lathe/reference/definition.hpp"

namespace lathe::detail::oracle {

/// The element of a table that goes with the element `p` of a list.
template <class Layout>
Position partner(const Indexing& indexing, const Shape<Layout>& table, const View<const S32, Layout>& indices,
                 const Position& p) {
  Position place = broadcast_position(indexing.places(to_layout<NHWC>(indices.shape())), p);
  Position result = broadcast_position(table, p);
  for (const Axis axis : NHWC::order) {
    if (!indexing.axes.contains(axis)) continue;
    const std::int64_t index = indices[place];
    result[axis] = index < 0 ? index + table[axis] : index;
    ++place.c;
  }
  return result;
}

template <class Layout>
void require_in_range(const Indexing& indexing, const Shape<Layout>& table, const View<const S32, Layout>& indices) {
  if (!indices.empty()) detail::require_in_range(indexing, to_layout<NHWC>(table), describe(indices), indices.data());
}

}  // namespace lathe::detail::oracle

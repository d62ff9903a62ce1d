#pragma once

#include <string_view>

#include "lathe/core/check.hpp"

namespace lathe::detail {

/// The shape that two operands have together. An axis of size 1 takes the other's size.
LATHE_COMPACT inline Shape<NHWC> broadcast_shape(Check& check, const Shape<NHWC>& a, const Shape<NHWC>& b) {
  if (!check.sizes("a", a) || !check.sizes("b", b)) return {};
  Shape<NHWC> shape;
  for (const Axis axis : NHWC::order) shape[axis] = check.broadcast(axis, a[axis], b[axis]);
  check.sizes("output", shape);
  return shape;
}

/// The same as a public `output_shape`.
template <class Layout>
Shape<Layout> checked_broadcast(std::string_view name, const Shape<Layout>& a, const Shape<Layout>& b) {
  Check check(name);
  const Shape<NHWC> shape = broadcast_shape(check, to_layout<NHWC>(a), to_layout<NHWC>(b));
  check.enforce();
  return to_layout<Layout>(shape);
}

}  // namespace lathe::detail

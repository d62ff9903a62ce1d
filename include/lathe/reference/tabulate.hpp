// The definition of an exact output whose elements cannot be worked out one at a time.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "lathe/reference/definition.hpp"

namespace lathe::detail::oracle {

/// `write(view)` makes all of an output like `y`, at once.
template <class Y, class Write>
reference::Definition tabulate(const Y& y, const Write& write) {
  using T = TypeOf<Y>;
  const FloatScope scope;
  const Operand output = describe(y);
  const auto shape = to_layout<LayoutOf<Y>>(output.shape);
  std::vector<typename T::storage> table(static_cast<std::size_t>(shape.size()));
  write(View<T, LayoutOf<Y>>(table, shape, output.quantization));
  return define(y, [table = std::move(table), strides = dense_strides(shape)](const Position& p) {
    const std::int64_t place = p.n * strides.n + p.h * strides.h + p.w * strides.w + p.c * strides.c;
    return Expected{widen(table[static_cast<std::size_t>(place)])};
  });
}

}  // namespace lathe::detail::oracle

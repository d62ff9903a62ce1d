#pragma once

#include <cstdint>
#include <cstring>

#include "lathe/ops/moves.hpp"
#include "lathe/reference/convert.hpp"

namespace lathe::detail {

/// The operators' definitions do not use their terms, and so can judge them.
template <class T, class Layout>
struct GatherImpl<T, Layout, Reference> {
  static void run(Reference& /*backend*/, const Gather& gather, const View<const T, Layout>& x,
                  const View<T, Layout>& y) {
    const std::uint32_t constant = gather.constant();
    for_each_position(y.shape(), [&](const Position& p) {
      std::int64_t offset = 0;
      for (const Axis axis : Layout::order) {
        std::int64_t term = 0;
        gather.tabulate(axis, p[axis], {&term, 1});
        offset += term;
      }
      const void* const source = offset < 0 ? static_cast<const void*>(&constant) : x.data() + offset;
      std::memcpy(static_cast<void*>(y.data(p)), source, sizeof(typename T::storage));
    });
  }
};

namespace oracle {

/// Of an operator whose output at `p` is its input at `source(p)`.
template <class X, class Y, class Source>
reference::Definition define_moves(const X& x, const Y& y, Source source) {
  return define(y, [view = x.const_view(), output = describe(y).quantization, source](const Position& p) {
    return selected<TypeOf<X>>(widen(view[source(p)]), view.quantization(), output);
  });
}

}  // namespace oracle
}  // namespace lathe::detail

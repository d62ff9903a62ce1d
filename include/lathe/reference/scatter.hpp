#pragma once

#include <concepts>
#include <cstdint>

#include "lathe/ops/scatter.hpp"
#include "lathe/reference/indexed.hpp"

namespace lathe {
namespace detail {
namespace oracle {

/// Each sum is rounded to the type, or wraps.
template <class Stored>
Stored updated(Scatter kind, Stored element, Stored update) {
  if (kind == Scatter::replace) return update;
  if constexpr (std::integral<Stored>) {
    return static_cast<Stored>(std::int64_t{element} + update);
  } else {
    return narrow<Stored>(widen(element) + widen(update));
  }
}

}  // namespace oracle

template <class T, class Layout>
struct ScatterImpl<T, Layout, Reference> {
  static void run(Reference& /*backend*/, const Indexing& indexing, const View<const T, Layout>& x,
                  const View<const S32, Layout>& indices, const View<const T, Layout>& updates,
                  const View<T, Layout>& y) {
    oracle::require_in_range(indexing, x.shape(), indices);
    for_each_position(y.shape(), [&](const Position& p) { y[p] = x[p]; });
    for_each_position(to_layout<NHWC>(updates.shape()), [&](const Position& p) {
      auto& element = y[oracle::partner(indexing, y.shape(), indices, p)];
      element = oracle::updated(indexing.kind, element, updates[p]);
    });
  }
};

}  // namespace detail

namespace reference {

template <detail::ScatteringParams Params, detail::InputOn<Reference> X,
          detail::InputOf<S32, detail::LayoutOf<X>, Reference> Indices, detail::InputLike<X, Reference> Updates,
          detail::DescribedLike<X> Y>
Definition definition(const Params& params, const X& x, const Indices& indices, const Updates& updates, const Y& y) {
  using namespace detail::oracle;
  detail::require(validate(params, x, indices, updates, y));
  const detail::Indexing indexing = detail::indexing_of(params);
  require_in_range(indexing, x.shape(), indices.const_view());
  return define(y, [indexing, table = x.const_view(), places = indices.const_view(),
                    list = updates.const_view()](const Position& p) {
    // The updates that can reach it differ from it along the named axes alone.
    Shape<NHWC> rivals;
    for (const Axis axis : NHWC::order) rivals[axis] = indexing.axes.contains(axis) ? list.shape()[axis] : 1;
    auto element = table[p];
    detail::for_each_position(rivals, [&](const Position& rival) {
      Position q;
      for (const Axis axis : NHWC::order) q[axis] = (indexing.axes.contains(axis) ? rival : p)[axis];
      if (partner(indexing, table.shape(), places, q) == p) element = updated(indexing.kind, element, list[q]);
    });
    return Expected{widen(element)};
  });
}

}  // namespace reference
}  // namespace lathe
